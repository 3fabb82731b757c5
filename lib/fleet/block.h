/* SPDX-License-Identifier: BSD-2-Clause */
/* Rows for one table, in ClickHouse's Native format, which the server need only copy. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/fleet/schema.h"

struct block_column {
	struct buffer values;
	struct buffer ends; /* of each row's array */
	uint64_t count;
};

/* Starts zeroed but for its table. */
struct block {
	const struct table_schema *table;
	struct block_column columns[MAX_TABLE_COLUMNS];
	size_t next; /* column */
	uint64_t rows;
};

void block_clear(struct block *block);

/* Each of these fills the next column. After the last, a new row begins. */
void block_number(struct block *block, uint64_t value);
void block_bytes(struct block *block, const void *bytes, size_t size);
void block_text(struct block *block, const char *text); /* NULL is empty */

/* These add to the array in a column, counted from the next one. */
void block_add_number(struct block *block, size_t ahead, uint64_t value);
void block_add_bytes(struct block *block, size_t ahead, const void *bytes, size_t size);

/* Ends the arrays of the next so many columns. */
void block_end_arrays(struct block *block, size_t count);

size_t block_size(const struct block *block);
void block_serialize(const struct block *block, struct buffer *out);

/* The INSERT that takes those bytes, to free. */
char *block_statement(const struct block *block);
