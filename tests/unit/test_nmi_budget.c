/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How the budget is shared among stacks, in a model of perf_sample_event_took() at the kernel's
 * default allowance. tests/vm/test_unwind.py has real kernels judge the same arithmetic.
 */
#include "lib/base/base.h"
#include "nmi_budget.h"
#include "tests/unit/unit.h"

#define ALLOWANCE 2500
#define SAMPLES 100000
#define FRAMES_PER_CLOCK_READING 4

struct outcome {
	unsigned int whole;
	unsigned int cut_midway;
	bool rate_lowered;
};

/* Times vary by half either way. `rest` is all of a handler but its frames. */
static struct outcome simulate(uint64_t rest, unsigned int frames, uint64_t frame_time,
			       bool bounded)
{
	struct outcome outcome = { 0 };
	unsigned int seed = 1;
	uint64_t sum = 0;

	for (int sample = 0; sample < SAMPLES; sample++) {
		uint64_t limit = bounded ? nmi_time_left(ALLOWANCE, sum) : UINT64_MAX, spent = 0;
		unsigned int done = 0;

		for (; limit && done < frames; done++) {
			if (done % FRAMES_PER_CLOCK_READING == 0 && spent > limit)
				break;
			spent += frame_time / 2 + rand_r(&seed) % frame_time;
		}
		outcome.whole += done == frames;
		outcome.cut_midway += done && done < frames;

		sum = sum - sum / 128 + spent + rest / 2 + rand_r(&seed) % rest;
		outcome.rate_lowered |= sum / 128 > ALLOWANCE;
	}
	return outcome;
}

TEST(stacks_that_would_lower_the_rate_do_not_under_the_budget)
{
	for (uint64_t rest = 500; rest <= 2000; rest += 500) {
		for (unsigned int frames = 16; frames <= 128; frames *= 2) {
			assert_true(simulate(rest, frames, 1000, false).rate_lowered);
			assert_false(simulate(rest, frames, 1000, true).rate_lowered);
		}
	}
}

TEST(every_stack_is_whole_while_the_average_fits)
{
	assert_int_equal(simulate(1000, 10, 100, true).whole, SAMPLES);
}

/* About 1.25 us a sample are left for stacks of 4 us. */
TEST(a_short_budget_goes_to_whole_stacks_rather_than_to_stumps)
{
	struct outcome outcome = simulate(1000, 20, 200, true);

	assert_in_range(outcome.whole, SAMPLES * 29 / 100, SAMPLES * 34 / 100);
	assert_int_equal(outcome.cut_midway, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_that_would_lower_the_rate_do_not_under_the_budget),
		cmocka_unit_test(every_stack_is_whole_while_the_average_fits),
		cmocka_unit_test(a_short_budget_goes_to_whole_stacks_rather_than_to_stumps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
