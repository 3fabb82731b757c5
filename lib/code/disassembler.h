/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a file's code into instructions, with Capstone. */
#pragma once

#include "lib/code/instruction.h"
#include "lib/profile/offsets.h"
#include "lib/symbols/elf_file.h"

struct disassembler;

/*
 * Gives NULL unless the file is for x86-64, arm64 or ppc64. The file must outlast the result. If
 * Capstone is not installed, the process says so and exits.
 */
struct disassembler *disassembler_new(const struct elf_file *file, bool att_syntax);
void disassembler_free(struct disassembler *disassembler);

/*
 * Every byte of the span that the file has ends up in exactly one instruction, undecoded if need
 * be. `starts` are offsets of known instructions, where decoding recovers after data in the code.
 */
struct instructions disassemble(struct disassembler *disassembler, const struct segment *span,
				const struct offsets *starts);

/* Finds the branch type of the instruction at an offset. Gives false if it cannot be told. */
bool disassemble_type(struct disassembler *disassembler, uint64_t offset, enum branch_type *type);
