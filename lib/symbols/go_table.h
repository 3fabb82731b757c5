/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table that Go's runtime unwinds its own stacks with, which is known as .gopclntab. Stripping
 * leaves it in the file. This reads those of Go 1.18 and later, for 64-bit little-endian machines.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/symbols/lines.h"

struct go_table;

/* NULL if the file has no such table, or a damaged one. The file must outlast the result. */
struct go_table *go_table_open(const struct elf_file *file);
void go_table_free(struct go_table *table);
DEFINE_CLEANUP(struct go_table *, go_table_free);

/* Whether Go's linker had a part in the file. This reads no table. */
bool go_built(const struct elf_file *file);

/*
 * Says what a value is along a function's code, as consecutive runs. Each call of go_next_run moves
 * `start`, `end` and `value` to the next run, or returns false after the last.
 */
struct go_runs {
	uint64_t start;
	uint64_t end;
	int32_t value;
	uint64_t limit;
	uint8_t instruction_size;
	struct cursor changes;
};

bool go_next_run(struct go_runs *runs);

struct go_function {
	uint64_t address;
	uint64_t size;
	const char *name;
	bool outermost;             /* a stack begins with it */
	bool switches_stacks;       /* it sets the stack pointer, so `frame_sizes` does not hold */
	struct go_runs frame_sizes; /* how far the stack has grown since the function was called */
};

/* Functions are numbered in order of address. These return false if there is none. */
size_t go_function_count(const struct go_table *table);
bool go_function_numbered(const struct go_table *table, size_t number, struct go_function *result);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *result);

/* As lines_at. Start lines came with Go 1.20: before that, only a function with a frame has one. */
size_t go_lines_at(const struct go_table *table, uint64_t address,
		   struct line_frame frames[MAX_LINE_FRAMES]);
