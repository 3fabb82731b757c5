/* SPDX-License-Identifier: BSD-2-Clause */
/* What a plan tells BPF about its event. */
#include "lib/source/plan.h"
#include "tests/unit/unit.h"

static bool comes_in_an_interrupt(const char *event)
{
	struct plan plan = { 0 };

	assert_int_equal(plan_event(&plan, &(struct sampling){ .period = 1000 }, event), 0);
	return plan.bpf.in_interrupt;
}

/* The device guard relies on this. The kernel turns interrupts on before it counts a page fault. */
TEST(only_timers_and_the_pmu_sample_in_an_interrupt)
{
	assert_true(comes_in_an_interrupt("cpu-clock"));
	assert_true(comes_in_an_interrupt("cycles"));
	assert_false(comes_in_an_interrupt("page-faults"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_timers_and_the_pmu_sample_in_an_interrupt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
