/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs the program that makes up a line table. Its rows come in sequences, one for each section of
 * code that the compiler wrote. Those of discarded and of folded sections overlap others, and libdw
 * sorts all rows into one list in which they can no longer be told apart.
 */
#pragma once

#include "lib/dwarf/sections.h"

struct line_program {
	struct cursor header; /* from the table's version up to its first instruction */
	struct cursor code;
	bool wide; /* the table is 64-bit DWARF */
	bool statement_at_first;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
};

struct table_row {
	uint64_t address;
	uint32_t file;
	uint32_t line;
	uint32_t column;
	uint32_t discriminator;
	bool statement;
};

/* Rows in order of address. A zeroed struct is an empty list. */
struct table_rows {
	struct table_row *items;
	size_t count;
};

/* Reads the header of the table at this offset in .debug_line. False if it is malformed. */
bool line_program_open(struct line_program *program, struct cursor section, uint64_t offset);

struct sequence {
	uint64_t start;
	uint64_t end;      /* not above `start` if the sequence is empty or malformed */
	uint64_t position; /* how many bytes of the program were left when it began */
};

/* Runs the program to the end of its next sequence, whose rows are added unless `rows` is NULL. */
bool line_program_next(struct line_program *program, struct sequence *sequence,
		       struct table_rows *rows);

/* Skips ahead to the sequence that has this position. */
void line_program_seek(struct line_program *program, uint64_t position);

/* A line table's list of source files. A zeroed struct has none. */
struct line_files {
	struct buffer table;
	struct dwarf_view view;
	Dwarf_Files *files;
};

void line_files_read(struct line_files *files, const struct line_program *program,
		     const struct debug_sections *sections);
void line_files_clear(struct line_files *files);

/* The path of the file with this number, which may be relative to its unit's directory; or NULL. */
const char *line_files_path(const struct line_files *files, uint64_t number);
