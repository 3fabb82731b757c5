/* SPDX-License-Identifier: BSD-2-Clause */
/* The budget's control of a simulated machine, on which a sample has a known cost. */
#include "daemon/sampling/budget.h"
#include "lib/source/plan.h"
#include "tests/unit/properties/made_up.h"
#include "tests/unit/unit.h"

#define ALLOWED (200 * MILLISECOND)
#define REVIEWS 1000

struct machine {
	struct plan plan;
	struct budget budget;
	uint64_t slowdown;
};

static struct machine *machine_at(uint64_t frequency, bool timer)
{
	struct machine *machine = NEW(struct machine);
	struct perf_event_attr *attributes = &machine->plan.event.attributes;

	machine->plan.sampling_config.frequency = frequency;
	attributes->freq = !timer;
	attributes->sample_period = timer ? SECOND / frequency : frequency;
	machine->slowdown = 1;
	return machine;
}

static uint64_t run_a_period(struct machine *machine, uint64_t at_full_rate)
{
	uint64_t spent = at_full_rate / machine->slowdown;

	machine->slowdown = plan_slow(
		&machine->plan, budget_review(&machine->budget, spent, ALLOWED, machine->slowdown));
	return spent;
}

TEST(any_steady_load_is_held_to_the_budget_and_the_rate_returns_after_it)
{
	for (int round = 0; round < 200; round++) {
		AUTO_FREE struct machine *machine = machine_at(49 + random_below(1000), round % 2);
		uint64_t load = ALLOWED + ALLOWED / 10 * random_below(300), spent = 0;

		for (int i = 0; i < REVIEWS; i++)
			spent += run_a_period(machine, load);
		assert_in_range(spent / REVIEWS, ALLOWED / 3, ALLOWED + ALLOWED / 20);
		for (int i = 0; i < 30; i++)
			run_a_period(machine, ALLOWED / 4);
		assert_int_equal(machine->slowdown, 1);
	}
}

TEST(load_within_the_budget_is_not_slowed_for_a_brief_expense)
{
	AUTO_FREE struct machine *machine = machine_at(49, true);

	for (int i = 0; i < REVIEWS; i++) {
		run_a_period(machine, i % 60 ? ALLOWED / 2 : 5 * ALLOWED);
		assert_int_equal(machine->slowdown, 1);
	}
}

TEST(slowed_frequency_times_its_factor_is_the_full_one_within_a_fortieth)
{
	for (uint64_t frequency = 1; frequency < 1100; frequency++) {
		AUTO_FREE struct machine *machine = machine_at(frequency, false);

		for (int i = 0; i < 20; i++) {
			uint64_t factor = plan_slow(&machine->plan, 1 + random_below(200));

			assert_in_range(factor * machine->plan.event.attributes.sample_freq,
					frequency - frequency / 40, frequency + frequency / 40);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			any_steady_load_is_held_to_the_budget_and_the_rate_returns_after_it),
		cmocka_unit_test(load_within_the_budget_is_not_slowed_for_a_brief_expense),
		cmocka_unit_test(
			slowed_frequency_times_its_factor_is_the_full_one_within_a_fortieth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
