/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines and inlined calls, from DWARF or from Go's own table. */
#pragma once

#include "lib/symbols/elf_file.h"

/* The texts last until the next call with the same `struct lines`. NULL and 0 mean unknown. */
struct line_frame {
	const char *function;  /* the linkage name, where there is one */
	const char *directory; /* the directory that a relative `file` starts from */
	const char *file;
	uint32_t line;
	uint32_t column;
	uint32_t discriminator;
	uint32_t function_line; /* where the function is declared */
	bool wrapper; /* Go's compiler made the function, and Go's profiles leave it out */
};

#define MAX_LINE_FRAMES 128

struct lines;

/* NULL if the file has neither. The file must outlast the result. */
struct lines *lines_open(const struct elf_file *file);
void lines_free(struct lines *lines);
DEFINE_CLEANUP(struct lines *, lines_free);

/*
 * Returns how many frames the address has. The first is the instruction's own line; each further
 * one is the call that the one before it was inlined at.
 */
size_t lines_at(struct lines *lines, uint64_t address, struct line_frame frames[MAX_LINE_FRAMES]);

struct line_row {
	uint64_t start;
	uint64_t end;
	const char *file;
	uint32_t line;
	uint32_t discriminator;
	bool statement; /* a statement begins here; other rows are code that may have been moved */
};

typedef void line_row_visitor(const struct line_row *row, void *context);

/*
 * Visits the rows of the line table from `start` up to `end`, which lie in one function. Of the
 * rows at one address, all but the last are empty: gcc marks so the statements that left no
 * instruction.
 */
void lines_visit(struct lines *lines, uint64_t start, uint64_t end, line_row_visitor *visit,
		 void *context);
