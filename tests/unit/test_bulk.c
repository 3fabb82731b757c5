/* SPDX-License-Identifier: BSD-2-Clause */
/* The routines for long lists, each held against the plain way to get the same result. */
#include "lib/base/bytes.h"
#include "lib/base/sort.h"
#include "lib/profile/binary.h"
#include "tests/unit/unit.h"

#define COUNT 5000

/* Numbers of every width up to `bits`, the same in each run. */
static uint64_t made_up(uint64_t index, unsigned int bits)
{
	struct digest digest = { 0 };

	digest_bytes(&digest, &index, sizeof(index));
	return digest.low >> (63 - digest.high % bits);
}

static int item_order(const void *left, const void *right)
{
	const struct sort_item *a = left, *b = right;

	return compare_numbers(a->key, b->key) ?: compare_numbers(a->row, b->row);
}

TEST(radix_sort_orders_as_qsort_does_and_keeps_equal_keys_in_order)
{
	static struct sort_item items[COUNT], expected[COUNT];

	for (size_t count = 0; count <= COUNT; count += 1 + count / 2) {
		for (uint32_t i = 0; i < count; i++)
			items[i] = expected[i] = (struct sort_item){ made_up(i, 64), i, ~i };
		qsort(expected, count, sizeof(*expected), item_order);
		sort_items(items, count);
		assert_memory_equal(items, expected, sizeof(items));
	}
}

TEST(batches_give_the_numbers_that_single_keys_get)
{
	for (uint16_t size = 4; size <= 32; size += 4) {
		AUTO_DICT struct dict batched = { .row_size = 32, .key_size = size };
		AUTO_DICT struct dict single = batched;

		for (size_t first = 0; first < COUNT; first += DICT_BATCH) {
			uint32_t keys[DICT_BATCH][8] = { 0 }, numbers[DICT_BATCH];

			for (size_t i = 0; i < DICT_BATCH; i++)
				keys[i][size / 4 - 1] = made_up(first + i, 16);
			if (first % 3 == 0)
				dict_drop_index(&batched);
			dict_add_batch(&batched, keys, sizeof(*keys), DICT_BATCH, numbers);
			for (size_t i = 0; i < DICT_BATCH; i++) {
				assert_int_equal(numbers[i], dict_add(&single, keys[i]));
				assert_memory_equal(dict_row(&batched, numbers[i]), keys[i], size);
			}
		}
	}
}

TEST(numbers_of_any_length_are_read_in_bulk_as_they_were_written)
{
	static uint64_t written[COUNT], read[COUNT];

	for (unsigned int bits = 1; bits <= 64; bits++) {
		AUTO_BUFFER struct buffer bytes = { 0 };
		struct cursor in;

		for (size_t i = 0; i < COUNT; i++)
			written[i] = made_up(i, bits);
		put_numbers(&bytes, written, COUNT);

		in = cursor_over(bytes.data, bytes.size);
		for (size_t first = 0; first < COUNT; first += 50)
			take_numbers(&in, read + first, 50);
		assert_memory_equal(read, written, sizeof(read));
		assert_false(in.left || in.overrun);

		in = cursor_over(bytes.data, bytes.size - 1);
		take_numbers(&in, read, COUNT);
		assert_true(in.overrun);
	}
}

/* The symbols nest, overlap and leave gaps. */
TEST(no_guess_changes_the_symbol_of_an_offset)
{
	struct binary binary = { 0 };

	for (uint64_t i = 0; i < 40; i++)
		binary_add_symbol(&binary, 8 + 10 * i, made_up(i, 6), "function");
	for (uint64_t offset = 0; offset < 500; offset++)
		for (size_t i = 0; i < binary.symbol_count; i++)
			assert_ptr_equal(binary_symbol_near(&binary, offset, &binary.symbols[i]),
					 binary_symbol_at(&binary, offset));
	binary_clear(&binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(radix_sort_orders_as_qsort_does_and_keeps_equal_keys_in_order),
		cmocka_unit_test(batches_give_the_numbers_that_single_keys_get),
		cmocka_unit_test(numbers_of_any_length_are_read_in_bulk_as_they_were_written),
		cmocka_unit_test(no_guess_changes_the_symbol_of_an_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
