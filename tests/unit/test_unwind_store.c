/* SPDX-License-Identifier: BSD-2-Clause */
/* The store on real BPF maps, with the test in the place of the programs that use them. */
#include <bpf/bpf.h>

#include "lib/base/limit.h"
#include "lib/unwind/unwind_store.h"
#include "tests/unit/unit.h"

#define PAGES_EACH 2
#define PAGE_BUDGET (2 * PAGES_EACH)

static int create_hash(size_t key_size, size_t value_size, uint32_t entries)
{
	return bpf_map_create(BPF_MAP_TYPE_HASH, NULL, key_size, value_size, entries, NULL);
}

static int create_files(void)
{
	return create_hash(sizeof(struct unwind_file), sizeof(struct unwind_entry),
			   UNWIND_MAX_FILES);
}

static unsigned int count_pages(int pages)
{
	struct unwind_page_key key;
	unsigned int count = 0;

	while (bpf_map_get_next_key(pages, count ? &key : NULL, &key) == 0)
		count++;
	return count;
}

static void add_table(struct unwind_store *store, const struct unwind_file *file)
{
	static const struct unwind_page page;

	assert_true(unwind_store_claim(store, file));
	assert_int_equal(
		unwind_store_reserve(store, file, &(struct unwind_shape){ .pages = PAGES_EACH }),
		0);
	for (uint32_t number = 0; number < PAGES_EACH; number++)
		assert_int_equal(unwind_store_put(store, file, number, &page), 0);
	unwind_store_publish(store, file);
}

TEST(idle_table_expires_and_frees_its_room_while_one_in_use_or_in_the_making_stays)
{
	AUTO_CLOSE int files = create_files();
	AUTO_CLOSE int pages = create_hash(sizeof(struct unwind_page_key),
					   sizeof(struct unwind_page), PAGE_BUDGET);
	const struct unwind_file idle = { .inode = 1 }, used = { .inode = 2 },
				 claimed = { .inode = 3 };
	struct unwind_store *store;
	struct unwind_entry entry;

	if (files == -EPERM)
		skip();

	store = unwind_store_new(files, pages, PAGE_BUDGET);
	add_table(store, &idle);
	add_table(store, &used);
	assert_true(unwind_store_claim(store, &claimed));
	unwind_store_expire(store, HOUR);
	assert_int_equal(count_pages(pages), 2 * PAGES_EACH);

	assert_int_equal(bpf_map_lookup_elem(files, &used, &entry), 0);
	entry.used_at += HOUR;
	assert_int_equal(bpf_map_update_elem(files, &used, &entry, BPF_EXIST), 0);
	unwind_store_expire(store, 0);

	assert_int_equal(bpf_map_lookup_elem(files, &idle, &entry), -ENOENT);
	assert_int_equal(count_pages(pages), PAGES_EACH);
	assert_false(unwind_store_claim(store, &used));
	assert_false(unwind_store_claim(store, &claimed));
	add_table(store, &idle);
	unwind_store_free(store);
}

TEST(want_of_pages_and_of_entries_is_counted)
{
	AUTO_CLOSE int files = create_files();
	const struct unwind_shape too_large = { .pages = PAGE_BUDGET + 1 };
	struct unwind_file file = { 0 };
	struct unwind_store *store;

	if (files == -EPERM)
		skip();

	store = unwind_store_new(files, -1, PAGE_BUDGET);
	while (file.inode++ < UNWIND_MAX_FILES) {
		assert_true(unwind_store_claim(store, &file));
		unwind_store_abandon(store, &file, HOUR, HOUR);
	}
	assert_int_equal(limit_count(LIMIT_UNWIND_FILES) + limit_count(LIMIT_UNWIND_MEMORY), 0);
	assert_true(unwind_store_claim(store, &file));
	assert_int_equal(unwind_store_reserve(store, &file, &too_large), -ENOSPC);
	assert_int_equal(limit_count(LIMIT_UNWIND_FILES), 1);
	assert_int_equal(limit_count(LIMIT_UNWIND_MEMORY), 1);
	unwind_store_free(store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			idle_table_expires_and_frees_its_room_while_one_in_use_or_in_the_making_stays),
		cmocka_unit_test(want_of_pages_and_of_entries_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
