/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/space.h"
#include "tests/unit/unit.h"

static void map(struct space **space, const char *path, uint64_t start, uint64_t end, uint64_t time)
{
	CLEANUP(mapped_file_release) struct mapped_file *file = mapped_file_new(path);

	space_map(space, &(struct region){ .start = start,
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

	map(&space, "old", 0x1000, 0x4000, 10);
	map(&space, "new", 0x2000, 0x3000, 20);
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

	map(&space, "new", 0x2000, 0x3000, 30);
	assert_int_equal(space_epoch(space, 30), 1);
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

#define PAGES 4096
#define PROBES 16
#define MAPPINGS 20000

static const char *const paths[] = { "none", "a", "b", "c", "d" };

/* The answer is what an array of pages held at the time. */
struct probe {
	uint64_t page;
	const char *path;
};

static void check_probes(const struct space *space, const struct probe probes[PROBES],
			 uint64_t time)
{
	for (size_t i = 0; i < PROBES; i++)
		assert_string_equal(path_at(space, probes[i].page, time, time), probes[i].path);
}

TEST(random_mappings_are_found_as_they_were_at_each_time)
{
	static struct probe probes[MAPPINGS][PROBES];
	static size_t pages[PAGES];
	CLEANUP(space_release) struct space *space = NULL;
	unsigned int seed = 1;

	for (uint64_t time = 0; time < MAPPINGS; time++) {
		uint64_t start = rand_r(&seed) % PAGES,
			 size = 1 + rand_r(&seed) % (time % 50 ? 3 : 99);
		size_t path = 1 + rand_r(&seed) % (LENGTH(paths) - 1);

		map(&space, paths[path], start, min(start + size, PAGES), time);
		for (uint64_t page = start; page < min(start + size, PAGES); page++)
			pages[page] = path;
		for (size_t i = 0; i < PROBES; i++) {
			uint64_t page = rand_r(&seed) % PAGES;

			probes[time][i] = (struct probe){ page, paths[pages[page]] };
		}
		if (time % 500 == 0) {
			CLEANUP(space_release) struct space *child = space_fork(space, time);

			check_probes(child, probes[time], time);
			assert_true(child->count < PAGES + PAGES / 4);
		}
	}
	for (uint64_t time = 0; time < MAPPINGS; time++)
		check_probes(space, probes[time], time);

	space_forget(&space, MAPPINGS - 1000);
	assert_true(space->count <= PAGES + 1000);
	for (uint64_t time = MAPPINGS - 1000; time < MAPPINGS; time++)
		check_probes(space, probes[time], time);
}

TEST(code_that_keeps_growing_is_found_and_its_earlier_sizes_are_forgotten)
{
	CLEANUP(space_release) struct space *space = NULL;

	for (uint64_t size = 1; size <= MAPPINGS; size++)
		map(&space, "a", 0, size, size);
	assert_string_equal(path_at(space, 0, 7, 7), "a");
	space_forget(&space, UINT64_MAX);
	assert_int_equal(space->count, 1);
}

TEST(gap_hides_the_addresses_at_which_files_take_turns)
{
	CLEANUP(space_release) struct space *space = NULL, *found = NULL;

	map(&space, "steady", 0x1000, 0x2000, 10);
	map(&space, "a", 0x2000, 0x3000, 10);
	map(&space, "b", 0x2000, 0x3000, 20);
	space_forget(&space, 25);
	map(&space, "d", 0x3000, 0x4000, 45);
	map(&space, "c", 0x3000, 0x4000, 50);

	map(&found, "steady", 0x1000, 0x2000, 0);
	map(&found, "b", 0x2000, 0x3000, 0);
	map(&found, "c", 0x3000, 0x4000, 0);
	space_fill_gap(&space, found, (struct span){ 30, 40 }, false, 60);

	assert_string_equal(path_at(space, 0x1000, 25, 65), "steady");
	assert_string_equal(path_at(space, 0x2000, 25, 25), "b");
	assert_string_equal(path_at(space, 0x2000, 35, 35), "none");
	assert_string_equal(path_at(space, 0x2000, 65, 65), "b");
	assert_string_equal(path_at(space, 0x3000, 35, 35), "none");
	assert_string_equal(path_at(space, 0x3000, 47, 47), "d");
	assert_string_equal(path_at(space, 0x3000, 55, 65), "c");
}

TEST(late_report_takes_back_what_a_scan_claimed_for_earlier_times)
{
	CLEANUP(space_release) struct space *space = NULL, *found = NULL;
	struct region reported;

	map(&found, "b", 0x1000, 0x2000, 0);
	space_fill_gap(&space, found, (struct span){ 0, 0 }, false, 30);
	reported = found->regions[0];
	reported.since = reported.certain = 20;
	space_map_reported(&space, &reported);

	assert_string_equal(path_at(space, 0x1000, 15, 15), "none");
	assert_string_equal(path_at(space, 0x1000, 25, 35), "b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(address_belongs_to_what_was_mapped_at_the_time),
		cmocka_unit_test(counts_that_could_belong_to_either_mapping_get_no_name),
		cmocka_unit_test(mapping_the_same_code_again_replaces_nothing),
		cmocka_unit_test(forgetting_drops_only_what_is_wholly_covered),
		cmocka_unit_test(random_mappings_are_found_as_they_were_at_each_time),
		cmocka_unit_test(
			code_that_keeps_growing_is_found_and_its_earlier_sizes_are_forgotten),
		cmocka_unit_test(gap_hides_the_addresses_at_which_files_take_turns),
		cmocka_unit_test(late_report_takes_back_what_a_scan_claimed_for_earlier_times),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
