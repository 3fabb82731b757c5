/* SPDX-License-Identifier: BSD-2-Clause */
/* What making unwind tables needs of an architecture. x86/architecture.c has it for x86-64. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/symbols/elf_file.h"
#include "lib/unwind/unwind_rows.h"

extern const unsigned int unwind_elf_machine;
extern const char *const unwind_dynamic_linkers[2]; /* glibc's and musl's */

/*
 * Reduces what libdw knows about a frame to a rule that BPF can follow. Equal rules are equal as
 * bytes. A rule that cannot be expressed is UNWIND_UNSUPPORTED.
 */
struct unwind_rule cfi_rule_of(Dwarf_Frame *frame);

/* The rule for code that has touched neither the stack nor a saved register since its call. */
struct unwind_rule cfi_rule_at_entry(void);

/* Adds rows for the file's Go code, if it has any. */
void go_rules_read(const struct elf_file *file, struct unwind_rows *rows);

struct undescribed_code {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	uint64_t offset;          /* in the file */
	const uint64_t *exported; /* the ascending addresses at which other files enter this one */
	size_t exported_count;
};

/* Adds rows for as much of the code as its instructions settle. */
void frame_sizes_find(const struct undescribed_code *code, struct unwind_rows *rows);
