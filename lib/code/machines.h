/* SPDX-License-Identifier: BSD-2-Clause */
/* What the disassembler needs to know of each instruction set, beyond what Capstone tells. */
#pragma once

#include <capstone/capstone.h>
#include <elf.h>

#include "lib/base/bytes.h"
#include "lib/base/lazy_library.h"
#include "lib/code/instruction.h"

/* clang-format off */
#define CAPSTONE_FUNCTIONS(X) \
	X(cs_, close) X(cs_, disasm_iter) X(cs_, free) \
	X(cs_, malloc) X(cs_, open) X(cs_, option)
/* clang-format on */
extern LAZY_TYPE(libcapstone, CAPSTONE_FUNCTIONS) libcapstone;

/* What an instruction does to control flow. */
struct effect {
	size_t size; /* 0 if the instruction is cut short */
	enum branch_type type;
	bool stops;
	bool does_nothing;
	bool direct;
	int64_t distance; /* from the instruction's first byte to its target */
};

struct machine {
	uint16_t number; /* the machine's number in an ELF header */
	cs_arch architecture;
	cs_mode mode;
	size_t alignment;
	/* `code` begins with the instruction. `decoded` is NULL if Capstone could not decode it. */
	struct effect (*find_effect)(struct cursor code, const cs_insn *decoded);
	void (*configure)(csh handle, bool att_syntax); /* may be NULL */
};

extern const struct machine x86_machine, arm64_machine, power_machine;
