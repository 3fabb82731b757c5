/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwind_rows.h"

struct known_rule {
	struct unwind_rule key;
};

/* Every table begins with these two rules. */
enum {
	RULE_UNDESCRIBED,
	RULE_UNSUPPORTED,
};

static void append(struct unwind_rows *rows, uint32_t start, uint16_t rule_number)
{
	size_t count = rows->count;

	*APPEND(rows->starts, count) = start;
	*APPEND(rows->rule_numbers, rows->count) = rule_number;
}

struct unwind_rows *unwind_rows_new(void)
{
	struct unwind_rows *rows = NEW(struct unwind_rows);

	rows->rules = DICT_OF(struct known_rule);
	dict_add(&rows->rules, &(struct unwind_rule){ .kind = UNWIND_UNDESCRIBED });
	dict_add(&rows->rules, &(struct unwind_rule){ .kind = UNWIND_UNSUPPORTED });
	append(rows, 0, RULE_UNDESCRIBED);
	return rows;
}

void unwind_rows_free(struct unwind_rows *rows)
{
	if (!rows)
		return;

	free(rows->starts);
	free(rows->rule_numbers);
	dict_clear(&rows->rules);
	free(rows);
}

static uint16_t number_rule(struct unwind_rows *rows, const struct unwind_rule *rule)
{
	uint32_t number = rows->rules.count <= UINT16_MAX ? dict_add(&rows->rules, rule)
							  : dict_find(&rows->rules, rule);

	return number == NO_ROW ? RULE_UNSUPPORTED : number;
}

void unwind_rows_add(struct unwind_rows *rows, uint64_t start, const struct unwind_rule *rule)
{
	size_t last = rows->count - 1;
	uint16_t number;

	if (start < rows->starts[last] || start >= UNWIND_NO_ROW)
		return;

	number = number_rule(rows, rule);
	if (start == rows->starts[last])
		rows->rule_numbers[last] = number;
	else if (number != rows->rule_numbers[last])
		append(rows, start, number);
}

static uint32_t next_start(const struct unwind_rows *rows, size_t row)
{
	return row + 1 < rows->count ? rows->starts[row + 1] : UNWIND_NO_ROW;
}

void unwind_rows_fill(struct unwind_rows *rows, const struct unwind_rows *fallback)
{
	CLEANUP(unwind_rows_free) struct unwind_rows *own = NEW(struct unwind_rows);
	size_t row = 0, other = 0;

	own->starts = TAKE(rows->starts);
	own->rule_numbers = TAKE(rows->rule_numbers);
	own->count = rows->count;
	rows->count = 0;

	for (uint32_t start = 0; start != UNWIND_NO_ROW;) {
		uint16_t number = own->rule_numbers[row], second = fallback->rule_numbers[other];

		if (number == RULE_UNDESCRIBED && second != RULE_UNDESCRIBED)
			number = number_rule(rows, dict_row(&fallback->rules, second));
		if (!rows->count || number != rows->rule_numbers[rows->count - 1])
			append(rows, start, number);

		start = min(next_start(own, row), next_start(fallback, other));
		row += next_start(own, row) == start;
		other += next_start(fallback, other) == start;
	}
}

void unwind_rows_append(struct unwind_rows *rows, const struct unwind_rows *inner, uint64_t offset,
			uint64_t size)
{
	for (size_t i = 0; i < inner->count && inner->starts[i] < size; i++)
		unwind_rows_add(rows, offset + inner->starts[i],
				dict_row(&inner->rules, inner->rule_numbers[i]));
	unwind_rows_add(rows, offset + size, &(struct unwind_rule){ .kind = UNWIND_UNDESCRIBED });
}

static size_t pages_for(size_t count, size_t each)
{
	return (count + each - 1) / each;
}

/* Each entry of the level stands for `stride` rows. */
static void pack_level(const struct unwind_rows *rows, size_t stride, struct buffer *into)
{
	for (size_t row = 0; row < rows->count;) {
		struct unwind_page page = { 0 };

		for (size_t i = 0; i < UNWIND_PAGE_ROWS; i++, row += stride) {
			page.starts[i] = row < rows->count ? rows->starts[row] : UNWIND_NO_ROW;
			page.rule_numbers[i] = row < rows->count ? rows->rule_numbers[row] : 0;
		}
		put_bytes(into, &page, sizeof(page));
	}
}

static void pack_rules(const struct dict *rules, struct buffer *into)
{
	for (size_t first = 0; first < rules->count; first += UNWIND_PAGE_RULES) {
		struct unwind_page page = { 0 };

		memcpy(page.rules, dict_row(rules, first),
		       min(rules->count - first, UNWIND_PAGE_RULES) * sizeof(page.rules[0]));
		put_bytes(into, &page, sizeof(page));
	}
}

void unwind_rows_pack(const struct unwind_rows *rows, struct buffer *into)
{
	struct unwind_shape shape = { 0 };
	size_t root_stride = 1;

	if (rows->count == 1 && rows->rule_numbers[0] == RULE_UNDESCRIBED) {
		put_bytes(into, &shape, sizeof(shape));
		return;
	}

	for (int level = 1; level < UNWIND_MAX_HEIGHT; level++)
		if (root_stride * UNWIND_PAGE_ROWS < rows->count)
			root_stride *= UNWIND_PAGE_ROWS;
	for (size_t stride = root_stride; stride; stride /= UNWIND_PAGE_ROWS) {
		shape.pages += pages_for(rows->count, stride * UNWIND_PAGE_ROWS);
		shape.after_level[shape.height++] = shape.pages;
	}
	shape.pages += pages_for(rows->rules.count, UNWIND_PAGE_RULES);

	put_bytes(into, &shape, sizeof(shape));
	for (size_t stride = root_stride; stride; stride /= UNWIND_PAGE_ROWS)
		pack_level(rows, stride, into);
	pack_rules(&rows->rules, into);
}

/* The table must be aligned as its shape is. */
static const struct unwind_page *page_at(struct cursor pages, uint64_t number)
{
	take_array(&pages, number, sizeof(struct unwind_page));
	return (const void *)take_bytes(&pages, sizeof(struct unwind_page));
}

static int start_order(const void *start, const void *offset)
{
	return *(const uint32_t *)start <= *(const uint64_t *)offset ? -1 : 1;
}

struct unwind_rule unwind_packed_rule(struct cursor table, uint64_t offset)
{
	const struct unwind_shape *shape = (const void *)take_bytes(&table, sizeof(*shape));
	const struct unwind_rule unsupported = { .kind = UNWIND_UNSUPPORTED };
	const struct unwind_page *page;
	uint64_t number = 0, row = 0;

	if (!shape || shape->height > UNWIND_MAX_HEIGHT)
		return unsupported;
	if (!shape->height || offset >= UNWIND_NO_ROW)
		return (struct unwind_rule){ .kind = UNWIND_UNDESCRIBED };

	for (uint32_t level = 0; level < shape->height; level++) {
		size_t after;

		page = page_at(table, (level ? shape->after_level[level - 1] : 0) + row);
		after = page ? lower_bound(page->starts, UNWIND_PAGE_ROWS, sizeof(page->starts[0]),
					   &offset, start_order)
			     : 0;
		if (!after)
			return unsupported;
		row = row * UNWIND_PAGE_ROWS + after - 1;
		number = page->rule_numbers[after - 1];
	}

	page = page_at(table, shape->after_level[shape->height - 1] + number / UNWIND_PAGE_RULES);
	return page ? page->rules[number % UNWIND_PAGE_RULES] : unsupported;
}
