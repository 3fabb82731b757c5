/* SPDX-License-Identifier: BSD-2-Clause */
#include <malloc.h>
#include <unistd.h>

#include "lib/base/limit.h"
#include "lib/process/tracker.h"
#include "tests/unit/unit.h"

/* Above the kernel's limit, so /proc knows none of them. */
enum {
	PARENT = 5000000,
	CHILD,
	STRANGER
};

static void apply(struct tracker *tracker, struct side_band_event event)
{
	struct side_band_events events = { 0 };

	*APPEND(events.items, events.count) = event;
	tracker_apply(tracker, &events);
}

/* The parent runs a program from time 10 on, and forks at 20. */
static struct tracker *family(void)
{
	const struct region code = { .start = 0x1000, .end = 0x2000, .since = 11, .certain = 11 };
	struct tracker *tracker = tracker_new(TRACK_MACHINE);

	apply(tracker,
	      (struct side_band_event){ .kind = SIDE_BAND_EXEC, .time = 10, .pid = PARENT });
	apply(tracker, (struct side_band_event){
			       .kind = SIDE_BAND_MAP, .time = 11, .pid = PARENT, .region = code });
	apply(tracker,
	      (struct side_band_event){
		      .kind = SIDE_BAND_FORK, .time = 20, .pid = CHILD, .parent = PARENT });
	return tracker;
}

static bool has_code(struct tracker *tracker, int32_t pid, uint64_t time)
{
	return process_image_region(tracker_find(tracker, pid, time), 0x1000,
				    (struct span){ time, time });
}

TEST(child_has_its_parents_code_from_its_fork_to_its_exec)
{
	struct tracker *tracker = family();

	apply(tracker,
	      (struct side_band_event){ .kind = SIDE_BAND_EXEC, .time = 30, .pid = CHILD });
	assert_false(has_code(tracker, CHILD, 19));
	assert_true(has_code(tracker, CHILD, 29));
	assert_false(has_code(tracker, CHILD, 31));
	assert_false(has_code(tracker, STRANGER, 29));
	tracker_free(tracker);
}

TEST(mappings_are_not_trusted_once_notices_were_lost)
{
	struct tracker *tracker = family();

	apply(tracker,
	      (struct side_band_event){ .kind = SIDE_BAND_LOST, .time = 50, .region.since = 40 });
	assert_true(has_code(tracker, PARENT, 39));
	assert_false(has_code(tracker, PARENT, 41));
	tracker_free(tracker);
}

TEST(process_that_ended_is_kept_for_one_more_drain_and_then_forgotten)
{
	struct tracker *tracker = family();

	tracker_sweep(tracker, 100);
	assert_true(has_code(tracker, CHILD, 101));
	tracker_sweep(tracker, UINT64_MAX);
	assert_int_equal(tracker->pids.count, 0);
	tracker_free(tracker);
}

static void map_file(struct tracker *tracker, int32_t pid, uint64_t start, const char *path,
		     uint64_t time)
{
	struct region code = { start, start + 0x1000, 0, time, time, mapped_file_new(path) };

	apply(tracker, (struct side_band_event){
			       .kind = SIDE_BAND_MAP, .time = time, .pid = pid, .region = code });
}

static const struct region *code_at(struct tracker *tracker, int32_t pid, uint64_t address,
				    uint64_t time)
{
	return process_image_region(tracker_find(tracker, pid, time), address,
				    (struct span){ time, time });
}

static void fill_space(struct tracker *tracker, int32_t pid)
{
	for (uint64_t i = 0; i < SPACE_MAX_REGIONS; i++)
		map_file(tracker, pid, 0x100000 + i * 0x1000, "/old", 30);
}

TEST(mapping_that_finds_no_room_is_counted_and_never_takes_an_older_ones_name)
{
	struct tracker *tracker = family();
	uint64_t before = limit_count(LIMIT_MAPPINGS);

	fill_space(tracker, CHILD);
	map_file(tracker, CHILD, 0x1000, "/new", 40);
	assert_int_equal(limit_count(LIMIT_MAPPINGS) - before, 2);
	assert_true(has_code(tracker, CHILD, 29));
	assert_false(has_code(tracker, CHILD, 41));
	assert_true(has_code(tracker, PARENT, 41));
	tracker_free(tracker);
}

TEST(full_space_is_read_again_and_rid_of_what_was_unmapped)
{
	struct tracker *tracker = tracker_new(TRACK_MACHINE);
	uint64_t now;

	tracker_scan(tracker, getpid());
	fill_space(tracker, getpid());
	tracker_sweep(tracker, monotonic_now());
	now = monotonic_now();
	assert_in_range(tracker_find(tracker, getpid(), now)->space->count, 1, 200);
	assert_non_null(code_at(tracker, getpid(), (uintptr_t)family, now));
	assert_null(code_at(tracker, getpid(), 0x100000, now));
	tracker_free(tracker);
}

TEST(process_that_maps_and_unmaps_without_end_keeps_its_names_and_stays_small)
{
	struct tracker *tracker = tracker_new(TRACK_MACHINE);
	uint64_t before = limit_count(LIMIT_MAPPINGS), start = 0x100000;

	tracker_scan(tracker, getpid());
	for (int drain = 0; drain < 20; drain++) {
		struct process_image *image = tracker_find(tracker, getpid(), monotonic_now());

		for (int i = 0; i < 10000; i++)
			map_file(tracker, getpid(), start += 0x1000, "/brief", monotonic_now());
		image->review_after = 0;
		tracker_sweep(tracker, monotonic_now());

		/* It may have been sampled between the sweep's start and its look at /proc. */
		assert_non_null(code_at(tracker, getpid(), start, monotonic_now()));
		assert_non_null(code_at(tracker, getpid(), (uintptr_t)family, monotonic_now()));
		assert_in_range(image->space->count, 10000, 10200);
	}
	assert_int_equal(limit_count(LIMIT_MAPPINGS), before);
	tracker_free(tracker);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* 96 MiB of paths. Sanitizers have a heap of their own, of which mallinfo2 knows nothing. */
TEST(full_tracker_forgets_the_largest_processes_and_keeps_the_others)
{
	struct tracker *tracker = family();
	size_t before = heap_in_use();
	char path[4096] = "";

	memset(path, '/', sizeof(path) - 1);
	for (int32_t pid = STRANGER; pid < STRANGER + 192; pid++) {
		apply(tracker,
		      (struct side_band_event){ .kind = SIDE_BAND_EXEC, .time = 30, .pid = pid });
		for (uint64_t i = 1; i <= 128; i++)
			map_file(tracker, pid, i * 0x1000, path, 30);
		assert_true(heap_in_use() < before + TRACKER_MEMORY + TRACKER_MEMORY / 16);
	}
	assert_true(limit_count(LIMIT_TRACKER_MEMORY) > 0);
	assert_in_range(tracker->pids.count, 64, 128);
	assert_true(has_code(tracker, PARENT, 40) && has_code(tracker, CHILD, 40));
	tracker_free(tracker);
}

TEST(storm_of_forks_is_bounded_and_a_process_that_was_forgotten_is_read_again)
{
	struct tracker *tracker = family();
	uint64_t before = limit_count(LIMIT_TRACKER_MEMORY);
	int32_t pid = STRANGER;

	tracker_scan(tracker, getpid());
	while (limit_count(LIMIT_TRACKER_MEMORY) == before && pid < STRANGER + 1000000)
		apply(tracker, (struct side_band_event){ SIDE_BAND_FORK, 30, .pid = pid++,
							 .parent = PARENT });
	assert_true(tracker->pids.count < TRACKER_MEMORY / sizeof(struct process_image));
	assert_null(dict_get(&tracker->pids, &(int32_t){ getpid() }));
	assert_non_null(code_at(tracker, getpid(), (uintptr_t)family, monotonic_now()));
	tracker_free(tracker);
}

TEST(oldest_bpf_functions_give_way_and_the_kernel_itself_stays)
{
	struct tracker *tracker = tracker_new(TRACK_MACHINE);
	const uint64_t last = KERNEL_MAX_REGIONS + 1;
	const struct span now = { 10, 10 };

	apply(tracker,
	      (struct side_band_event){ SIDE_BAND_KERNEL_MAP,
					.region = { 0, 1, .file = mapped_file_new(KERNEL_PATH) } });
	for (uint64_t at = 1; at <= last; at++)
		apply(tracker,
		      (struct side_band_event){ SIDE_BAND_BPF, .region = bpf_region(at, 1, "f") });
	tracker_sweep(tracker, 5);
	assert_true(tracker->kernel->count < KERNEL_MAX_REGIONS);
	assert_non_null(space_find(tracker->kernel, 0, now));
	assert_null(space_find(tracker->kernel, 1, now));
	assert_non_null(space_find(tracker->kernel, last, now));
	tracker_free(tracker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(child_has_its_parents_code_from_its_fork_to_its_exec),
		cmocka_unit_test(mappings_are_not_trusted_once_notices_were_lost),
		cmocka_unit_test(process_that_ended_is_kept_for_one_more_drain_and_then_forgotten),
		cmocka_unit_test(
			mapping_that_finds_no_room_is_counted_and_never_takes_an_older_ones_name),
		cmocka_unit_test(full_space_is_read_again_and_rid_of_what_was_unmapped),
		cmocka_unit_test(
			process_that_maps_and_unmaps_without_end_keeps_its_names_and_stays_small),
		cmocka_unit_test(full_tracker_forgets_the_largest_processes_and_keeps_the_others),
		cmocka_unit_test(
			storm_of_forks_is_bounded_and_a_process_that_was_forgotten_is_read_again),
		cmocka_unit_test(oldest_bpf_functions_give_way_and_the_kernel_itself_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
