/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines and inlined calls, from DWARF or from Go's own table. */
#pragma once

#include "lib/dwarf/split_units.h"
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

/* The other files that a file's DWARF may be spread over. A zeroed struct has none. */
struct debug_parts {
	struct elf_file *supplement; /* what dwz found to be shared with other files */
	struct split_places split;
};

struct lines;

/* NULL if the file has neither. The file and the parts must outlast the result. */
struct lines *lines_open(const struct elf_file *file, const struct debug_parts *parts);
void lines_free(struct lines *lines);
DEFINE_CLEANUP(struct lines *, lines_free);

/*
 * Returns how many frames the address has. The first is the instruction's own line; each further
 * one is the call that the one before it was inlined at.
 */
size_t lines_at(struct lines *lines, uint64_t address, struct line_frame frames[MAX_LINE_FRAMES]);

#define MAX_FOLDED_NAMES 16

/* Identical functions that were folded into one piece of code. The names last with the file. */
struct folding {
	uint64_t address;
	const char *symbol; /* that of the function whose lines the code gets; may be NULL */
	const char *others[MAX_FOLDED_NAMES]; /* symbols of the rest, where the linker kept those */
	size_t other_count;
};

/* NULL unless the code at the address is folded. The result lasts until the next call. */
const struct folding *lines_folding(struct lines *lines, uint64_t address);

/* The name of a part that the look-ups so far have needed, and that was not found; or NULL. */
const char *lines_missing_file(const struct lines *lines);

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
