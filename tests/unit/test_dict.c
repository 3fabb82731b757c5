/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/dict.h"
#include "tests/unit/unit.h"

#define ROWS 10000

struct row {
	uint64_t key;
	uint64_t value;
};

/* The keys differ only in their upper half. */
static uint64_t key_of(uint64_t value)
{
	return value << 32;
}

static struct dict filled(void)
{
	struct dict dict = DICT_OF(struct row);

	for (uint64_t i = 0; i < ROWS; i++)
		((struct row *)dict_put(&dict, &(uint64_t){ key_of(i) }))->value += i;
	return dict;
}

static uint32_t number_of(const struct dict *dict, uint64_t value)
{
	return dict_find(dict, &(uint64_t){ key_of(value) });
}

static bool is_even(void *row, void *context)
{
	(void)context;
	return ((struct row *)row)->value % 2 == 0;
}

static int descending(const void *a, const void *b)
{
	return compare_numbers(((const struct row *)b)->key, ((const struct row *)a)->key);
}

TEST(rows_keep_their_numbers_as_the_dict_grows)
{
	AUTO_DICT struct dict dict = filled();

	for (uint64_t i = 0; i < ROWS; i++) {
		assert_int_equal(dict_add(&dict, &(uint64_t){ key_of(i) }), i);
		assert_int_equal(((struct row *)dict_row(&dict, i))->value, i);
	}
	assert_int_equal(number_of(&dict, ROWS), NO_ROW);
}

TEST(rows_are_found_after_filtering_and_sorting)
{
	AUTO_DICT struct dict dict = filled();

	dict_filter(&dict, is_even, NULL);
	dict_sort(&dict, descending);
	for (uint64_t i = 0; i < ROWS; i++)
		assert_int_equal(number_of(&dict, i), i % 2 ? NO_ROW : (ROWS - 1 - i) / 2);
}

TEST(cleared_dict_is_empty_and_usable)
{
	AUTO_DICT struct dict dict = filled();

	dict_clear(&dict);
	assert_int_equal(number_of(&dict, 1), NO_ROW);
	assert_int_equal(dict_add(&dict, &(uint64_t){ key_of(1) }), 0);
}

TEST(digest_tells_where_one_text_ends)
{
	struct digest a = { 0 }, b = { 0 };

	digest_text(&a, "ab");
	digest_text(&a, "c");
	digest_text(&b, "a");
	digest_text(&b, "bc");
	assert_memory_not_equal(&a, &b, sizeof(a));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_keep_their_numbers_as_the_dict_grows),
		cmocka_unit_test(rows_are_found_after_filtering_and_sorting),
		cmocka_unit_test(cleared_dict_is_empty_and_usable),
		cmocka_unit_test(digest_tells_where_one_text_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
