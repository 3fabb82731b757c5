/* SPDX-License-Identifier: BSD-2-Clause */
/* The rate of an event on a simulated CPU, whose clock and load are known. */
#include "lib/collect/event_rate.h"
#include "tests/unit/unit.h"

#define GIGAHERTZ 1000000000ULL
#define RATED (3 * GIGAHERTZ)
#define FREQUENCY 49

static struct plan *plan_of(uint64_t event)
{
	struct plan *plan = NEW(struct plan);

	plan->event.attributes.config = event;
	plan->event.attributes.sample_period = RATED / FREQUENCY;
	plan->assumed_rate = RATED;
	return plan;
}

TEST(busy_time_is_that_of_the_modes_in_which_the_event_counts)
{
	AUTO_FREE struct plan *plan = plan_of(PERF_COUNT_HW_CPU_CYCLES);
	struct cpu_times before = { 7, 7, 7, 7 };
	struct cpu_times after = { .user = 17, .kernel = 27, .guest = 77, .halted = 607 };

	assert_int_equal(event_rate_busy_time(plan, &before, &after, 1000), 400);
	plan->event.attributes.exclude_guest = 1;
	assert_int_equal(event_rate_busy_time(plan, &before, &after, 1000), 120);
	plan->event.attributes.exclude_kernel = 1;
	assert_int_equal(event_rate_busy_time(plan, &before, &after, 1000), 40);
	assert_int_equal(event_rate_busy_time(plan, &before, &after, 590), 0);
}

/* Each change loses half a sample on average, of the 1,225 that 25 busy seconds give. */
TEST(rate_follows_the_clock_with_few_changes)
{
	AUTO_FREE struct plan *plan = plan_of(PERF_COUNT_HW_CPU_CYCLES);
	struct event_rate rate = event_rate_start(plan, RATED);

	for (uint64_t clock = GIGAHERTZ; clock <= 5 * GIGAHERTZ; clock += 2 * GIGAHERTZ) {
		unsigned int changes = 0;

		for (int i = 0; i < 100; i++)
			changes += event_rate_observe(&rate, plan, clock / 4,
						      (i % 2 ? 240 : 260) * MILLISECOND);
		assert_in_range(rate.assumed, clock - clock / 30, clock + clock / 30);
		assert_in_range(changes, 1, 25);
	}
}

TEST(rate_reaches_a_clock_far_above_the_rated_one)
{
	AUTO_FREE struct plan *plan = plan_of(PERF_COUNT_HW_CPU_CYCLES);
	struct event_rate rate = event_rate_start(plan, GIGAHERTZ * 4 / 5);

	assert_true(event_rate_observe(&rate, plan, 4 * GIGAHERTZ, SECOND));
	assert_int_equal(rate.assumed, 4 * GIGAHERTZ);
}

TEST(bursts_that_miss_a_job_by_chance_do_not_make_its_time_a_multiple)
{
	AUTO_FREE struct plan *plan = plan_of(PERF_COUNT_HW_CPU_CYCLES);
	struct event_rate rate;

	plan->burst_factor = 20;
	plan->event.attributes.sample_period /= plan->burst_factor;
	rate = event_rate_start(plan, RATED);
	event_rate_observe(&rate, plan, 0, 100 * MILLISECOND);
	assert_in_range(rate.assumed, RATED / 3 * 2, RATED);
}

TEST(event_that_never_occurs_keeps_a_period_that_cannot_flood)
{
	AUTO_FREE struct plan *plan = plan_of(PERF_COUNT_HW_BRANCH_MISSES);
	struct event_rate rate = event_rate_start(plan, RATED);

	assert_true(event_rate_observe(&rate, plan, 0, SECOND));
	assert_int_equal(plan_period(plan, rate.assumed), 61231); /* the prime after 3e6 / 49 */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(busy_time_is_that_of_the_modes_in_which_the_event_counts),
		cmocka_unit_test(rate_follows_the_clock_with_few_changes),
		cmocka_unit_test(rate_reaches_a_clock_far_above_the_rated_one),
		cmocka_unit_test(bursts_that_miss_a_job_by_chance_do_not_make_its_time_a_multiple),
		cmocka_unit_test(event_that_never_occurs_keeps_a_period_that_cannot_flood),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
