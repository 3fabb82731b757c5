/* SPDX-License-Identifier: BSD-2-Clause */
/* The verdicts of doctor --verify, for hardware that no guest test imitates. */
#include "lib/verify/checks.h"
#include "tests/unit/unit.h"

#define SAMPLES 512ULL
#define DEPTH 32ULL
#define ENTRIES (SAMPLES * DEPTH)

/* What a faultless LBR gives. Each of the program's edges comes about as often as it runs. */
static struct evidence faultless(void)
{
	struct evidence evidence = {
		.truth = known_truth(),
		.config.depth = DEPTH,
		.has_branches = true,
		.tally = {
			.counters.count = { [COUNT_SAMPLES] = SAMPLES, [COUNT_ENTRIES] = ENTRIES,
					    [COUNT_BRANCHES] = ENTRIES, [COUNT_PREDICTED] = ENTRIES,
					    [COUNT_MISPREDICTED] = SAMPLES },
			.user_samples = SAMPLES,
			.stacks = SAMPLES,
			.edges = ENTRIES,
			.typed = ENTRIES,
			.ranges[RANGE_RIGHT] = ENTRIES - SAMPLES,
			.without_range = SAMPLES,
		},
	};

	for (size_t i = 0; i < evidence.truth.count; i++)
		evidence.tally.by_edge[i] = (struct edge_tally){ 2 * SAMPLES, 0, 2 * SAMPLES };
	evidence.tally.by_edge[KNOWN_RANDOM_TAKEN] =
		(struct edge_tally){ 2 * SAMPLES, SAMPLES, SAMPLES };
	return evidence;
}

static void expect(const struct evidence *evidence, const char *name, enum verdict verdict,
		   const char *words)
{
	struct check checks[CHECK_COUNT], *check = checks;

	assert_int_equal(checks_run(evidence, checks), max(verdict, VERDICT_RIGHT));
	while (!streq(check->name, name))
		check++;
	assert_int_equal(check->verdict, verdict);
	assert_non_null(strstr(check->text, words));
}

TEST(rare_faults_pass_but_one_in_each_record_fails)
{
	struct evidence evidence = faultless();

	/* One record in twenty has a gap and a false entry. */
	evidence.tally.ranges[RANGE_SKIPS] = evidence.tally.false_edges = SAMPLES / 20;
	expect(&evidence, "ranges", VERDICT_RIGHT, "25 of");

	evidence = faultless();
	evidence.tally.without_range += SAMPLES;
	evidence.tally.counters.count[COUNT_RANGES_REJECTED] = SAMPLES;
	expect(&evidence, "ranges", VERDICT_WRONG, "missing");

	evidence = faultless();
	evidence.tally.mistyped = SAMPLES;
	expect(&evidence, "edges", VERDICT_WRONG, "types");
}

TEST(true_entries_fail_if_others_never_come)
{
	struct evidence evidence = faultless();

	evidence.tally.by_edge[KNOWN_RANDOM_NOT_TAKEN].count = 0;
	expect(&evidence, "edges", VERDICT_WRONG, "never came");

	evidence.tally.by_edge[KNOWN_RANDOM_NOT_TAKEN].count = SAMPLES / 4;
	expect(&evidence, "edges", VERDICT_WRONG, "should be 50%");

	evidence = faultless();
	evidence.config.depth = 4 * DEPTH;
	expect(&evidence, "edges", VERDICT_WRONG, "less than half full");

	evidence = faultless();
	evidence.tally.edges = 0;
	expect(&evidence, "edges", VERDICT_WRONG, "--user");
}

TEST(only_an_emulator_may_call_everything_predicted)
{
	struct evidence evidence = faultless();

	evidence.tally.by_edge[KNOWN_RANDOM_TAKEN].mispredicted = 0;
	evidence.tally.counters.count[COUNT_MISPREDICTED] = 0;
	expect(&evidence, "mispredictions", VERDICT_WRONG, "0.0% for the random branch");

	evidence.emulated = true;
	expect(&evidence, "mispredictions", VERDICT_NOT_CHECKED, "emulated");
}

TEST(what_brs_lacks_is_not_checked)
{
	struct evidence evidence = faultless();

	evidence.tally.typed = 0;
	evidence.tally.wrong_callers = ENTRIES / 2;
	evidence.tally.counters.count[COUNT_MISPREDICTED] = 0;
	evidence.tally.counters.count[COUNT_PREDICTED] = 0;
	expect(&evidence, "callers", VERDICT_NOT_CHECKED, "without branch types");
	expect(&evidence, "mispredictions", VERDICT_NOT_CHECKED, "does not report");
}

TEST(skid_excuses_only_stacks_that_the_pmu_takes)
{
	struct evidence evidence = faultless();

	evidence.tally.misplaced_stacks = SAMPLES * 37 / 100;
	expect(&evidence, "stacks", VERDICT_WRONG, "189 of 512 false");

	evidence.rules.call_sites = true;
	expect(&evidence, "stacks", VERDICT_RIGHT, "189 skidded");

	evidence.tally.misplaced_stacks = SAMPLES * 3 / 4;
	expect(&evidence, "stacks", VERDICT_WRONG, "384 skidded");
}

TEST(marked_samples_are_neither_wrong_nor_a_pass)
{
	struct evidence evidence = faultless();

	evidence.tally.wrong_callers = ENTRIES * 3 / 4;
	expect(&evidence, "callers", VERDICT_WRONG, "other callers");

	evidence.tally.counters.count[COUNT_APPROXIMATE] = SAMPLES * 3 / 4;
	expect(&evidence, "callers", VERDICT_NOT_CHECKED, "384 samples were marked");

	evidence = faultless();
	evidence.tally.stacks = 12;
	evidence.tally.cut_stacks = SAMPLES - 12;
	expect(&evidence, "stacks", VERDICT_UNDECIDED, "too few are whole");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rare_faults_pass_but_one_in_each_record_fails),
		cmocka_unit_test(true_entries_fail_if_others_never_come),
		cmocka_unit_test(only_an_emulator_may_call_everything_predicted),
		cmocka_unit_test(what_brs_lacks_is_not_checked),
		cmocka_unit_test(skid_excuses_only_stacks_that_the_pmu_takes),
		cmocka_unit_test(marked_samples_are_neither_wrong_nor_a_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
