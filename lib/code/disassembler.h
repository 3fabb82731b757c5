/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a file's code into instructions, with Capstone. */
#pragma once

#include "lib/code/instruction.h"
#include "lib/profile/offsets.h"
#include "lib/symbols/elf_file.h"

struct disassembler;

/* NULL for another machine than x86-64, arm64 or ppc64. The file must outlast the result. */
struct disassembler *disassembler_new(const struct elf_file *file, bool att_syntax);
void disassembler_free(struct disassembler *disassembler);

/*
 * Every byte of the span that the file has is in exactly one instruction, undecoded if need be.
 * `starts` are offsets at which one is known to begin, so that data cannot lead it astray for long.
 */
struct instructions disassemble(struct disassembler *disassembler, const struct segment *span,
				const struct offsets *starts);

/* Of the instruction at this offset. False if that cannot be told. */
bool disassemble_type(struct disassembler *disassembler, uint64_t offset, enum branch_type *type);
