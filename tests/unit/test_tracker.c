/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/tracker.h"
#include "tests/unit/unit.h"

/* Above the kernel's limit, so /proc knows none of them. */
enum {
	PARENT = 5000000,
	CHILD,
	STRANGER
};

static void apply(struct tracker *tracker, struct notice notice)
{
	struct notices notices = { 0 };

	*APPEND(notices.items, notices.count) = notice;
	tracker_apply(tracker, &notices);
}

/* The parent runs a program from time 10 on, and forks at 20. */
static struct tracker *family(void)
{
	const struct region code = { .start = 0x1000, .end = 0x2000, .since = 11, .certain = 11 };
	struct tracker *tracker = tracker_new(TRACK_MACHINE);

	apply(tracker, (struct notice){ .kind = NOTICE_EXEC, .time = 10, .pid = PARENT });
	apply(tracker,
	      (struct notice){ .kind = NOTICE_MAP, .time = 11, .pid = PARENT, .region = code });
	apply(tracker,
	      (struct notice){ .kind = NOTICE_FORK, .time = 20, .pid = CHILD, .parent = PARENT });
	return tracker;
}

static bool has_code(struct tracker *tracker, int32_t pid, uint64_t time)
{
	return life_region(tracker_find(tracker, pid, time), 0x1000, (struct span){ time, time });
}

TEST(child_has_its_parents_code_from_its_fork_to_its_exec)
{
	struct tracker *tracker = family();

	apply(tracker, (struct notice){ .kind = NOTICE_EXEC, .time = 30, .pid = CHILD });
	assert_false(has_code(tracker, CHILD, 19));
	assert_true(has_code(tracker, CHILD, 29));
	assert_false(has_code(tracker, CHILD, 31));
	assert_false(has_code(tracker, STRANGER, 29));
	tracker_free(tracker);
}

TEST(mappings_are_not_trusted_once_notices_were_lost)
{
	struct tracker *tracker = family();

	apply(tracker, (struct notice){ .kind = NOTICE_LOST, .time = 50, .region.since = 40 });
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(child_has_its_parents_code_from_its_fork_to_its_exec),
		cmocka_unit_test(mappings_are_not_trusted_once_notices_were_lost),
		cmocka_unit_test(process_that_ended_is_kept_for_one_more_drain_and_then_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
