/* SPDX-License-Identifier: BSD-2-Clause */
/* The fleet's tables, which docs/fleet.md describes. */
#pragma once

#include "lib/base/base.h"
#include "traits.h"

/* The tables in the order of inserting. A window counts once its row in the last one is there. */
enum fleet_table {
	TABLE_BINARIES,
	TABLE_SYMBOLS,
	TABLE_STEPS,
	TABLE_STACKS,
	TABLE_REGISTERS,
	TABLE_PROCESSES,
	TABLE_WINDOWS,
	TABLE_COUNT,
};

#define MAX_TABLE_COLUMNS 32

struct column_type {
	const char *name;
	size_t width; /* a number's size in bytes; 0 for a string */
};

struct table_column {
	const char *name; /* NULL after the last column */
	const struct column_type *type;
	bool is_migration; /* a later release added the column, after all the original ones */
};

struct profile_builder;
struct row_writer;

struct table_schema {
	const char *name;
	struct table_column columns[MAX_TABLE_COLUMNS];
	const char *key;     /* rows that agree in these columns are duplicates */
	const char *version; /* the column that chooses among duplicates; empty if they are equal */
	unsigned int granularity;

	/* A table of records has these two functions, from the file named after it. */
	void (*put_records)(struct row_writer *writer);
	int (*read_records)(struct profile_builder *builder);
};

void fleet_put_steps(struct row_writer *writer);
int fleet_read_steps(struct profile_builder *builder);
void fleet_put_stacks(struct row_writer *writer);
int fleet_read_stacks(struct profile_builder *builder);
void fleet_put_registers(struct row_writer *writer);
int fleet_read_registers(struct profile_builder *builder);
int fleet_read_traces(struct profile_builder *builder);

extern const struct table_schema fleet_tables[TABLE_COUNT];

/* On a cluster, the tables that hold the rows have this suffix. */
#define LOCAL_SUFFIX "_local"

/* Set in a step's traits if it has a range. */
#define TRAIT_HAS_RANGE (1U << 31)

/* The traits that an optimizer's format can use. Cycles would split each step into many. */
#define OPTIMIZER_TRAITS                                                                           \
	(TRAIT_HAS_RANGE | TRAIT_TYPE_MASK | TRAIT_MISPREDICTED | TRAIT_PREDICTED | TRAIT_ABORTED)

/* In `range_callers`, this one byte stands for the step's `callers`. */
#define SAME_CALLERS 0x7f
