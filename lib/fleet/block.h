/* SPDX-License-Identifier: BSD-2-Clause */
/* Rows for one table, in ClickHouse's Native format, which the server need only copy. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/fleet/schema.h"

struct block_column {
	struct buffer values;
	struct buffer ends; /* for an array column, where each row's array ends */
	uint64_t count;
};

/* A block starts zeroed, except for its `table`. */
struct block {
	const struct table_schema *table;
	struct block_column columns[MAX_TABLE_COLUMNS];
	size_t next; /* the column to be filled next */
	uint64_t rows;
};

void block_clear(struct block *block);

/* Each of these fills the next column. After the last, a new row begins. */
void block_number(struct block *block, uint64_t value);
void block_bytes(struct block *block, const void *bytes, size_t size);
void block_text(struct block *block, const char *text); /* NULL is empty */

/* These add an item to the array in the column that is `ahead` places after the next one. */
void block_add_number(struct block *block, size_t ahead, uint64_t value);
void block_add_bytes(struct block *block, size_t ahead, const void *bytes, size_t size);

/* Ends the arrays in the next `count` columns, and moves past those columns. */
void block_end_arrays(struct block *block, size_t count);

size_t block_size(const struct block *block);

/* Appends the block's first `columns` columns to the buffer, in the Native format. */
void block_serialize(const struct block *block, size_t columns, struct buffer *out);

/* Gives the INSERT statement for what block_serialize writes. The caller frees it. */
char *block_statement(const struct block *block, size_t columns);
