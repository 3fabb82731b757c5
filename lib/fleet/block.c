/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/block.h"

#include "lib/base/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ClickHouse's formats are little-endian");

void block_clear(struct block *block)
{
	for (size_t i = 0; i < MAX_TABLE_COLUMNS; i++) {
		buffer_clear(&block->columns[i].values);
		buffer_clear(&block->columns[i].ends);
	}
	*block = (struct block){ .table = block->table };
}

static void advance(struct block *block)
{
	if (block->table->columns[++block->next].name)
		return;
	block->next = 0;
	block->rows++;
}

void block_add_number(struct block *block, size_t ahead, uint64_t value)
{
	struct block_column *column = &block->columns[block->next + ahead];
	struct buffer *values = &column->values;

	/* This runs ten times for each step, so avoid the call while there is room. */
	if (values->room - values->size <= sizeof(value))
		buffer_reserve(values, sizeof(value));
	memcpy(values->data + values->size, &value, sizeof(value));
	values->size += block->table->columns[block->next + ahead].type->width;
	column->count++;
}

void block_add_bytes(struct block *block, size_t ahead, const void *bytes, size_t size)
{
	struct block_column *column = &block->columns[block->next + ahead];

	put_number(&column->values, size);
	if (size)
		put_bytes(&column->values, bytes, size);
	column->count++;
}

void block_number(struct block *block, uint64_t value)
{
	block_add_number(block, 0, value);
	advance(block);
}

void block_bytes(struct block *block, const void *bytes, size_t size)
{
	block_add_bytes(block, 0, bytes, size);
	advance(block);
}

void block_text(struct block *block, const char *text)
{
	block_bytes(block, text, text ? strlen(text) : 0);
}

void block_end_arrays(struct block *block, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct block_column *column = &block->columns[block->next];

		put_bytes(&column->ends, &column->count, sizeof(column->count));
		advance(block);
	}
}

size_t block_size(const struct block *block)
{
	size_t size = 0;

	for (size_t i = 0; i < MAX_TABLE_COLUMNS; i++)
		size += block->columns[i].values.size + block->columns[i].ends.size;
	return size;
}

static void put_string(struct buffer *out, const char *text)
{
	put_number(out, strlen(text));
	put_bytes(out, text, strlen(text));
}

/*
 * The server does not notice a truncated body if all that is missing is the items of an array in
 * the last column. So the columns are written in reverse, and end with the day, which is no array.
 */
void block_serialize(const struct block *block, size_t columns, struct buffer *out)
{
	put_number(out, columns);
	put_number(out, block->rows);
	for (size_t i = columns; i-- > 0;) {
		const struct block_column *column = &block->columns[i];

		put_string(out, block->table->columns[i].name);
		put_string(out, block->table->columns[i].type->name);
		if (column->ends.size)
			put_bytes(out, column->ends.data, column->ends.size);
		if (column->values.size)
			put_bytes(out, column->values.data, column->values.size);
	}
}

char *block_statement(const struct block *block, size_t columns)
{
	AUTO_FREE char *names = NULL;

	for (size_t i = columns; i-- > 0;)
		text_extend(&names, ", ", xstrdup(block->table->columns[i].name));
	return xasprintf("INSERT INTO %s (%s) FORMAT Native", block->table->name, names);
}
