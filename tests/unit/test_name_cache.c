/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/limit.h"
#include "lib/naming/name_cache.h"
#include "tests/unit/unit.h"

#define AUTO_CACHE __attribute__((cleanup(name_cache_clear)))

/* Three such files fit into the cache's 4 MiB, and four do not. */
#define SYMBOLS 1200
#define NAME_LENGTH 1000

static uint64_t first_offset;
static const struct offsets sampled = { &first_offset, 1 };

static struct binary file(uint64_t number)
{
	return (struct binary){ .key.low = number, .path = (char *)"/bin/app" };
}

static void learn(struct dict *cache, uint64_t number)
{
	struct file_names reading = { .contents.fingerprint = number };
	struct binary binary = file(number);
	char name[NAME_LENGTH + 1] = "";

	memset(name, 'f', NAME_LENGTH);
	for (uint64_t offset = 0; offset < SYMBOLS; offset++)
		binary_add_symbol(&reading.contents, offset, 1, name);
	name_cache_learn(cache, &binary, &sampled, &reading, monotonic_now());
	file_names_clear(&reading);
}

/* Gives whether the cache had the name. */
static bool use(struct dict *cache, uint64_t number)
{
	struct binary binary = file(number);
	bool named;

	name_cache_apply(cache, &binary, &sampled);
	named = binary_symbol_at(&binary, first_offset);
	assert_int_equal(named, name_cache_answers(cache, &binary, &sampled));
	binary.path = NULL;
	binary_clear(&binary);
	return named;
}

TEST(full_cache_forgets_the_file_that_was_used_longest_ago_and_can_learn_it_again)
{
	AUTO_CACHE struct dict cache = DICT_OF(struct known_file);

	for (uint64_t number = 1; number <= 4; number++) {
		learn(&cache, number);
		assert_true(use(&cache, number) && use(&cache, 1));
		name_cache_trim(&cache);
	}
	assert_int_equal(limit_count(LIMIT_NAME_CACHE), 1);
	assert_false(use(&cache, 2));
	assert_true(use(&cache, 1) && use(&cache, 3) && use(&cache, 4));

	learn(&cache, 2);
	assert_true(use(&cache, 2));
}

TEST(file_is_forgotten_after_an_hour_however_much_it_is_used)
{
	AUTO_CACHE struct dict cache = DICT_OF(struct known_file);

	learn(&cache, 1);
	learn(&cache, 2);
	((struct known_file *)dict_row(&cache, 0))->created_at -= 61 * MINUTE;
	((struct known_file *)dict_row(&cache, 1))->created_at -= 50 * MINUTE;
	assert_true(use(&cache, 1));

	name_cache_trim(&cache);
	assert_false(use(&cache, 1));
	assert_true(use(&cache, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			full_cache_forgets_the_file_that_was_used_longest_ago_and_can_learn_it_again),
		cmocka_unit_test(file_is_forgotten_after_an_hour_however_much_it_is_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
