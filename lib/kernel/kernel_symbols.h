/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Asks the running kernel about single symbols, through BPF. An answer takes microseconds, whereas
 * reading /proc/kallsyms takes a tenth of a second, and keeping it takes megabytes.
 */
#pragma once

#include "lib/kernel/programs.h"

struct kernel_symbol {
	uint64_t start;
	uint64_t size;
	char *name;
	char *module; /* "[name]"; NULL for the kernel itself and for BPF programs */
};

/* Returns false if no symbol covers the address. The strings last until the next question. */
bool kernel_symbol_at(const struct programs *programs, uint64_t address,
		      struct kernel_symbol *symbol);

/* The code of the kernel itself, or of one module. */
struct kernel_part {
	char *module; /* "[name]"; NULL for the kernel itself */
	uint64_t start;
	uint64_t end;
	bool is_loading;
};

struct kernel_parts {
	struct kernel_part *items;
	size_t count;
};

/* Lists the kernel and its modules. Without the right to see addresses, the list is empty. */
struct kernel_parts kernel_parts_list(const struct programs *programs);
void kernel_parts_clear(struct kernel_parts *parts);
