/* SPDX-License-Identifier: BSD-2-Clause */
/* Inference on made-up functions, whose instructions have one byte each. */
#include <math.h>

#include "lib/analysis/inference.h"
#include "tests/unit/unit.h"

#define PLAIN                                                                                      \
	{                                                                                          \
		0                                                                                  \
	}
#define IF_TO(index)                                                                               \
	{                                                                                          \
		.type = BRANCH_CONDITIONAL, .has_target = true, .target = (index)                  \
	}
#define RETURN                                                                                     \
	{                                                                                          \
		.type = BRANCH_RETURN, .stops = true                                               \
	}

#define RANDOM_FUNCTIONS 3000
#define RANDOM_SIZE 40

static struct function_evidence nothing_seen(struct instructions *code)
{
	for (size_t i = 0; i < code->count; i++)
		code->items[i].offset = i;
	return function_evidence_new(
		code,
		&(struct counters){ .count = { [COUNT_SAMPLES] = 1, [COUNT_BRANCHES] = 32 } });
}

/* Adds a range that ends with a jump to `to`, or that stops if that is NO_ROW. */
static void see(struct function_evidence *evidence, uint32_t first, uint32_t last, uint32_t to,
		uint64_t count)
{
	for (uint32_t i = first; i <= last; i++) {
		struct instruction_evidence *known = &evidence->instructions[i];

		known->runs += (double)count;
		known->seen += count;
		known->outcomes += i < last || to != NO_ROW ? count : 0;
		known->falls += i < last ? (double)count : 0;
	}
	if (to == NO_ROW)
		return;
	evidence->instructions[last].taken += (double)count;
	evidence->instructions[last].departures += (double)count;
	*(struct jump_runs *)dict_append(&evidence->jumps) =
		(struct jump_runs){ last, to, (double)count };
}

static double jumps_from(const struct inference *inference, uint32_t from)
{
	double runs = 0;

	FOR_EACH(const struct jump_runs, jump, &inference->jumps)
		runs += jump->from == from ? jump->runs : 0;
	return runs;
}

TEST(counts_stand_where_traces_pass)
{
	struct instruction items[] = { PLAIN, IF_TO(3), PLAIN, PLAIN, IF_TO(0), RETURN };
	struct instructions code = { items, LENGTH(items) };
	AUTO_EVIDENCE struct function_evidence evidence = nothing_seen(&code);
	AUTO_INFERENCE struct inference inference = { 0 };

	see(&evidence, 0, 1, 3, 1000);
	see(&evidence, 3, 4, 0, 990);
	evidence.instructions[3].samples = 50;
	inference = infer_runs(&evidence);
	assert_int_equal(inference.jumps.count, 0);
	for (size_t i = 0; i < code.count; i++)
		assert_true(inference.instructions[i].runs == 0 &&
			    inference.instructions[i].falls == 0);
}

TEST(flow_that_stops_at_a_branch_goes_on_to_the_samples)
{
	struct instruction items[] = { PLAIN,    IF_TO(4), PLAIN,  RETURN, PLAIN,
				       IF_TO(8), PLAIN,    RETURN, PLAIN,  RETURN };
	struct instructions code = { items, LENGTH(items) };
	AUTO_EVIDENCE struct function_evidence evidence = nothing_seen(&code);
	AUTO_INFERENCE struct inference inference = { 0 };

	see(&evidence, 0, 1, NO_ROW, 1000);
	evidence.instructions[6].samples = evidence.instructions[8].samples = 20;
	inference = infer_runs(&evidence);
	assert_float_equal(inference.instructions[2].runs, 0, 0);
	assert_float_equal(inference.instructions[4].runs, 1000, 0.01);
	assert_float_equal(inference.instructions[6].runs, 500, 0.01);
	assert_float_equal(jumps_from(&inference, 5), 500, 0.01);
}

TEST(a_loop_without_samples_is_left_though_the_one_trace_that_passed_never_left_it)
{
	struct instruction items[] = { PLAIN, PLAIN, IF_TO(1), PLAIN, RETURN };
	struct instructions code = { items, LENGTH(items) };
	AUTO_EVIDENCE struct function_evidence evidence = nothing_seen(&code);
	AUTO_INFERENCE struct inference inference = { 0 };

	see(&evidence, 0, 2, NO_ROW, 1000);
	see(&evidence, 1, 2, 1, 128);
	inference = infer_runs(&evidence);
	assert_true(jumps_from(&inference, 2) < 1000);
	assert_true(inference.instructions[3].runs > 500);
}

static void make_up_code(struct instructions *code, unsigned int *seed)
{
	for (size_t i = 0; i < code->count; i++) {
		int kind = rand_r(seed) % 10;
		uint64_t target = rand_r(seed) % (code->count + 2);

		code->items[i] = (struct instruction){ .does_nothing = kind == 9 };
		if (kind < 2)
			code->items[i] = (struct instruction)IF_TO(target);
		else if (kind == 2)
			code->items[i] = (struct instruction){ .type = BRANCH_JUMP,
							       .has_target = true,
							       .target = target,
							       .stops = true };
		else if (kind == 3)
			code->items[i] =
				(struct instruction){ .type = target % 2 ? BRANCH_RETURN
									 : BRANCH_INDIRECT_JUMP,
						      .stops = true };
	}
}

TEST(in_any_function_all_that_has_samples_gets_runs)
{
	for (unsigned int round = 0, seed = 1; round < RANDOM_FUNCTIONS; round++) {
		struct instruction items[RANDOM_SIZE];
		struct instructions code = { items, 1 + round % RANDOM_SIZE };
		AUTO_EVIDENCE struct function_evidence evidence = { 0 };
		AUTO_INFERENCE struct inference inference = { 0 };

		make_up_code(&code, &seed);
		evidence = nothing_seen(&code);
		for (uint32_t i = 0; i < code.count; i++) {
			if (rand_r(&seed) % 8 == 0)
				see(&evidence, i, i,
				    is_jump(items[i].type) ? items[i].target % code.count : NO_ROW,
				    1 + rand_r(&seed) % 999);
			if (rand_r(&seed) % 5 == 0)
				evidence.instructions[i].samples = 1 + rand_r(&seed) % 99;
		}
		inference = infer_runs(&evidence);
		for (size_t i = 0; i < code.count; i++) {
			double runs =
				inference.instructions[i].runs + evidence.instructions[i].runs;

			assert_true(isfinite(runs) &&
				    (runs > 0 || !evidence.instructions[i].samples));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_stand_where_traces_pass),
		cmocka_unit_test(flow_that_stops_at_a_branch_goes_on_to_the_samples),
		cmocka_unit_test(
			a_loop_without_samples_is_left_though_the_one_trace_that_passed_never_left_it),
		cmocka_unit_test(in_any_function_all_that_has_samples_gets_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
