/* SPDX-License-Identifier: BSD-2-Clause */
/* Figures that mean "how often" come from weights. The expected values are worked out by hand. */
#include "lib/analysis/flow.h"
#include "lib/report/fields.h"
#include "tests/unit/unit.h"

/* A loop from START to LATCH, in which BRANCH skips to JOIN. */
enum {
	START = 0x1000,
	BRANCH = 0x1010,
	JOIN = 0x1020,
	LATCH = 0x1030,
	AFTER = 0x1040
};

struct subject {
	struct selection selection;
	struct process *process;
	struct code_index *code_index;
};

static void subject_clear(struct subject *subject)
{
	code_index_free(subject->code_index);
	selection_clear(&subject->selection);
}

static struct subject subject_new(void)
{
	struct subject subject = { 0 };
	struct profile *profile = profiles_like(
		&subject.selection.parts, &(struct window){ .sampling_config.looks_ahead = true });

	subject.process = processes_put(&profile->processes, &(struct process_id){ .pid = 1 });
	subject.process->counters.count[COUNT_SAMPLES] = 1000;
	return subject;
}

static uint32_t place(struct subject *subject, uint64_t address)
{
	return dict_add(&subject->process->places,
			&(struct place_key){ address, NO_ROW, CONTEXT_USER, 0 });
}

/* A weight of 0 makes a step that was only counted. */
static void add_step(struct subject *subject, uint64_t from, uint64_t to, uint64_t next_from,
		     uint64_t count, uint64_t weight)
{
	struct step step = { .key = { .callers = NO_ROW,
				      .range_callers = NO_ROW,
				      .traits = BRANCH_CONDITIONAL | (weight ? TRAIT_WEIGHED : 0) },
			     .count = count,
			     .cost = weight };

	step.key.from = place(subject, from);
	step.key.to = place(subject, to);
	step.key.next_from = place(subject, next_from);
	process_add_step(subject->process, &step);
}

static void add_stop(struct subject *subject, uint64_t start, uint64_t at, bool at_once,
		     uint64_t count, uint64_t weight)
{
	struct trace_stop stop = { .key.at_once = at_once, .count = count, .weight = weight };

	stop.key.start = place(subject, start);
	stop.key.at = place(subject, at);
	process_add_records(subject->process, PROFILE_TRACE_STOPS, &stop, 1, 1);
}

static struct row row_of_branch(struct subject *subject)
{
	struct site site = site_of_place(subject->process, place(subject, BRANCH));
	struct departures departures;
	struct row row = { 0 };

	selection_sum(&subject->selection);
	assert_int_equal(code_index_new(&subject->selection, "", false, &subject->code_index), 0);
	departures = code_index_departures(subject->code_index, &site);
	row_set_edge_counts(&row, subject->code_index, &departures.sum);
	row_set_outcomes(&row, subject->code_index,
			 coverage_at(&subject->code_index->coverage, &site));
	return row;
}

/* The branch is seen taken in a tenth of 1,000 turns, but those turns weigh nine times as much. */
static void add_fast_and_slow_turns(struct subject *subject)
{
	add_step(subject, LATCH, START, BRANCH, 100, 90000);
	add_step(subject, BRANCH, JOIN, LATCH, 100, 90000);
	add_step(subject, LATCH, START, LATCH, 900, 90000);
}

TEST(a_probability_goes_by_weights_and_the_count_stays_raw)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();
	struct row row;

	add_fast_and_slow_turns(&subject);
	row = row_of_branch(&subject);
	assert_float_equal(cell_value(&row.cells[FIELD_TAKEN_RATE]), 0.5, 1e-6);
	assert_int_equal(cell_raw_count(&row.cells[FIELD_COUNT]), 100);
	assert_int_equal(row.cells[FIELD_COUNT].part, 1100 / 3 + 1);
}

TEST(what_is_thin_goes_by_counts)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();

	add_step(&subject, LATCH, START, BRANCH, 2, 900000);
	add_step(&subject, AFTER, AFTER, AFTER, 1000, 1000);
	assert_int_equal(row_of_branch(&subject).cells[FIELD_TAKEN_RATE].marks, MARK_THIN);
}

TEST(steps_that_were_only_counted_keep_their_share_of_a_sum)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();
	struct row row;

	/* A third of the 1,100 weighed branches are turns of each kind. These turns add to one. */
	add_fast_and_slow_turns(&subject);
	add_step(&subject, LATCH, START, LATCH, 1100, 0);
	row = row_of_branch(&subject);
	assert_float_equal(cell_value(&row.cells[FIELD_TAKEN_RATE]), 1.0 / 5, 1e-3);
}

/* The newer half of the samples was traced a tenth as often, which must not lessen its share. */
TEST(windows_without_weights_get_the_share_of_their_samples)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();
	struct profile *old = profiles_like(
		&subject.selection.parts,
		&(struct window){ .sampling_config = { .looks_ahead = true, .depth = 32 } });
	struct row row;

	add_step(&subject, LATCH, START, BRANCH, 3200, 7 * 32000);
	subject.process = processes_put(&old->processes, &(struct process_id){ .pid = 1 });
	subject.process->counters.count[COUNT_SAMPLES] = 1000;
	subject.process->counters.count[COUNT_BRANCHES] = 32000;
	add_step(&subject, LATCH, START, LATCH, 32000, 0);
	row = row_of_branch(&subject);
	assert_float_equal(cell_value(&row.cells[FIELD_TAKEN_RATE]), 0.5, 1e-6);
}

/* With a depth that was set by hand, the windows before and after an upgrade are one part. */
TEST(so_do_those_of_the_same_configuration)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();
	struct stack old = { { NO_ROW }, .samples = 500, .branches = 16000 };
	struct row row;

	process_add_stack(subject.process, &old);
	add_step(&subject, LATCH, START, LATCH, 16000, 0);
	add_step(&subject, LATCH, START, BRANCH, 1600, 7 * 16000);
	row = row_of_branch(&subject);
	assert_float_equal(cell_value(&row.cells[FIELD_TAKEN_RATE]), 0.5, 1e-6);
}

TEST(the_range_before_a_stop_counts_unless_the_trace_began_in_it)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();
	struct row row;

	add_step(&subject, LATCH, START, BRANCH, 100, 1000);
	add_stop(&subject, START, JOIN, false, 300, 3000);
	add_stop(&subject, START, BRANCH, false, 50, 500);
	add_stop(&subject, START, JOIN, true, 70, 70000);
	row = row_of_branch(&subject);
	assert_float_equal(cell_value(&row.cells[FIELD_TAKEN_RATE]), 0.25, 1e-6);
	assert_int_equal(cell_raw_count(&row.cells[FIELD_NOT_TAKEN]), 300);
}

TEST(branches_rank_by_weight)
{
	__attribute__((cleanup(subject_clear))) struct subject subject = subject_new();
	AUTO_DICT struct dict branches = { 0 };

	add_step(&subject, LATCH, START, BRANCH, 900, 1000);
	add_step(&subject, BRANCH, JOIN, LATCH, 100, 2000);
	row_of_branch(&subject);
	branches = hot_branches(&subject.code_index->coverage, BY_COUNT, 1);
	assert_int_equal(((struct hot_branch *)branches.rows)->key.from.offset, BRANCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probability_goes_by_weights_and_the_count_stays_raw),
		cmocka_unit_test(what_is_thin_goes_by_counts),
		cmocka_unit_test(steps_that_were_only_counted_keep_their_share_of_a_sum),
		cmocka_unit_test(windows_without_weights_get_the_share_of_their_samples),
		cmocka_unit_test(so_do_those_of_the_same_configuration),
		cmocka_unit_test(the_range_before_a_stop_counts_unless_the_trace_began_in_it),
		cmocka_unit_test(branches_rank_by_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
