/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/space.h"
#include "tests/unit/unit.h"

static bool map(struct space **space, const char *path, uint64_t start, uint64_t end, uint64_t time)
{
	CLEANUP(mapped_file_release) struct mapped_file *file = mapped_file_new(path);

	return space_map(space, &(struct region){ .start = start,
						  .end = end,
						  .offset = start,
						  .since = time,
						  .certain = time,
						  .file = file });
}

static const char *path_at(const struct space *space, uint64_t address, uint64_t first,
			   uint64_t last)
{
	const struct region *region = space_find(space, address, (struct span){ first, last });

	return region && region->file ? region->file->path : "none";
}

static struct space *partly_replaced_at_20(void)
{
	struct space *space = NULL;

	assert_false(map(&space, "old", 0x1000, 0x4000, 10));
	assert_true(map(&space, "new", 0x2000, 0x3000, 20));
	return space;
}

TEST(address_belongs_to_what_was_mapped_at_the_time)
{
	CLEANUP(space_release) struct space *space = partly_replaced_at_20();

	assert_string_equal(path_at(space, 0x2000, 1, 9), "none");
	assert_string_equal(path_at(space, 0x2000, 10, 19), "old");
	assert_string_equal(path_at(space, 0x2000, 20, 30), "new");
	assert_string_equal(path_at(space, 0x4000, 20, 30), "none");
	assert_int_equal(space_epoch(space, 19), 0);
	assert_int_equal(space_epoch(space, 20), 1);
}

TEST(counts_that_could_belong_to_either_mapping_get_no_name)
{
	CLEANUP(space_release) struct space *space = partly_replaced_at_20();

	assert_string_equal(path_at(space, 0x2fff, 15, 25), "none");
	assert_string_equal(path_at(space, 0x3000, 15, 25), "old");
}

TEST(mapping_the_same_code_again_replaces_nothing)
{
	CLEANUP(space_release) struct space *space = partly_replaced_at_20();

	assert_false(map(&space, "new", 0x2000, 0x3000, 30));
	assert_string_equal(path_at(space, 0x2000, 25, 35), "new");
}

TEST(forgetting_drops_only_what_is_wholly_covered)
{
	CLEANUP(space_release) struct space *space = partly_replaced_at_20();

	map(&space, "newest", 0x2000, 0x3000, 30);
	space_forget(&space, 40);
	assert_int_equal(space->count, 2);
	assert_string_equal(path_at(space, 0x1000, 40, 50), "old");
	assert_string_equal(path_at(space, 0x2000, 40, 50), "newest");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(address_belongs_to_what_was_mapped_at_the_time),
		cmocka_unit_test(counts_that_could_belong_to_either_mapping_get_no_name),
		cmocka_unit_test(mapping_the_same_code_again_replaces_nothing),
		cmocka_unit_test(forgetting_drops_only_what_is_wholly_covered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
