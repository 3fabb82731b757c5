/* SPDX-License-Identifier: BSD-2-Clause */
/* What the disassembler needs to know of each instruction set, beyond what Capstone tells. */
#pragma once

#include <capstone/capstone.h>

#include "lib/base/bytes.h"
#include "lib/code/instruction.h"

/* What an instruction does to control flow. */
struct effect {
	size_t size; /* 0 if it is cut short */
	enum branch_type type;
	bool stops;
	bool direct;
	int64_t distance; /* from its own first byte to its target */
};

/* `decoded` is NULL where Capstone failed; `code` begins with the instruction. */
typedef struct effect effect_finder(struct cursor code, const cs_insn *decoded);

effect_finder x86_effect, arm64_effect, power_effect;
