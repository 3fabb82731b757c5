/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/package.h"

/* The index numbers its sections thus. Version 2, which GNU defined, has no range lists. */
#define SECTION_INFO 1
#define SECTION_ABBREV 3
#define SECTION_STR_OFFSETS 6
#define SECTION_RNGLISTS 8

static uint32_t word_at(struct cursor table, uint64_t index)
{
	take_array(&table, index, sizeof(uint32_t));
	return take_u32(&table);
}

static uint64_t id_at(struct cursor table, uint64_t index)
{
	take_array(&table, index, sizeof(uint64_t));
	return take_u64(&table);
}

static struct cursor take_table(struct cursor *index, uint64_t count, size_t size)
{
	return take_cursor(index, count > index->left ? UINT64_MAX : count * size);
}

/* Looks the id up in the index's hash table. Rows count from 1, and 0 means that there is none. */
static uint32_t take_row(struct cursor *index, uint32_t slot_count, uint64_t id)
{
	struct cursor ids = take_table(index, slot_count, sizeof(uint64_t));
	struct cursor rows = take_table(index, slot_count, sizeof(uint32_t));
	uint32_t mask = slot_count - 1, step = (id >> 32 & mask) | 1;

	for (uint32_t slot = id & mask, left = slot_count; left;
	     slot = (slot + step) & mask, left--) {
		uint32_t row = word_at(rows, slot);

		if (!row || id_at(ids, slot) == id)
			return row;
	}
	return 0;
}

static enum debug_section section_of(uint32_t number, bool is_version_5)
{
	switch (number) {
	case SECTION_INFO:
		return DEBUG_INFO;
	case SECTION_ABBREV:
		return DEBUG_ABBREV;
	case SECTION_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case SECTION_RNGLISTS:
		return is_version_5 ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
	default:
		return DEBUG_SECTION_COUNT;
	}
}

bool package_narrow(struct cursor bytes[DEBUG_SECTION_COUNT], uint64_t id)
{
	struct cursor index = bytes[DEBUG_CU_INDEX],
		      version = take_cursor(&index, sizeof(uint32_t));
	bool is_version_2 = word_at(version, 0) == 2, is_version_5 = take_u16(&version) == 5;
	uint64_t columns = take_u32(&index), rows = take_u32(&index);
	uint64_t row = take_row(&index, take_u32(&index), id);
	struct cursor numbers = take_table(&index, columns, sizeof(uint32_t));
	struct cursor offsets = take_table(&index, rows * columns, sizeof(uint32_t));
	struct cursor sizes = take_table(&index, rows * columns, sizeof(uint32_t));

	bytes[DEBUG_CU_INDEX] = (struct cursor){ 0 };
	if (index.overrun || !(is_version_2 || is_version_5) || !row || row > rows)
		return false;

	for (uint64_t column = 0; column < columns; column++) {
		enum debug_section kind = section_of(word_at(numbers, column), is_version_5);
		uint64_t cell = (row - 1) * columns + column;

		if (kind == DEBUG_SECTION_COUNT)
			continue;
		take_bytes(&bytes[kind], word_at(offsets, cell));
		bytes[kind] = take_cursor(&bytes[kind], word_at(sizes, cell));
	}
	return bytes[DEBUG_INFO].left;
}
