/* SPDX-License-Identifier: BSD-2-Clause */
/* Made-up programs, whose misprediction rates and trip counts follow from how they are made. */
#include "lib/estimate/trip_counts.h"
#include "lib/profile/whole_traces.h"
#include "tests/unit/unit.h"

#include <math.h>

/* The program is one loop. It has two branches that each skip some code, and an inner loop. */
#define TOP 0x1000
#define FIRST 0x1010
#define SECOND_BRANCH 0x1030
#define DISPATCH 0x1050
#define INNER_TOP 0x1200
#define INNER_LATCH 0x1210
#define LATCH 0x1220
#define SKIP 0x10

/* What the program does in one trip of its loop. */
struct trip {
	bool first, second;   /* which branches are taken */
	unsigned int target;  /* of an indirect jump, below 16 */
	unsigned int repeats; /* of the inner loop */
};

typedef struct trip program(uint64_t index);

static uint64_t chance(uint64_t seed)
{
	struct digest digest = { 0 };

	digest_bytes(&digest, &seed, sizeof(seed));
	return digest.low;
}

static uint32_t place_at(struct process *process, uint64_t address)
{
	return dict_add(&process->places, &(struct place_key){ address, NO_ROW, CONTEXT_USER, 0 });
}

static void take(struct process *process, struct whole_trace *trace, uint64_t from, uint64_t to,
		 enum branch_type type)
{
	struct trace_edge_key edge = { place_at(process, from), place_at(process, to), type };

	if (trace->length < SAMPLE_MAX_ENTRIES)
		trace->edges[trace->length++] = dict_add(&process->trace_edges, &edge);
}

static void run_trip(struct process *process, struct whole_trace *trace, struct trip trip)
{
	if (trip.first)
		take(process, trace, FIRST, FIRST + SKIP, BRANCH_CONDITIONAL);
	if (trip.second)
		take(process, trace, SECOND_BRANCH, SECOND_BRANCH + SKIP, BRANCH_CONDITIONAL);
	if (trip.target)
		take(process, trace, DISPATCH, DISPATCH + trip.target * SKIP, BRANCH_INDIRECT_JUMP);
	for (unsigned int i = 0; i < trip.repeats; i++)
		take(process, trace, INNER_LATCH, INNER_TOP, BRANCH_CONDITIONAL);
	take(process, trace, LATCH, TOP, BRANCH_CONDITIONAL);
}

static void count_steps(struct process *process, const struct whole_trace *trace)
{
	for (size_t i = 0; i + 1 < trace->length; i++) {
		const struct trace_edge_key *edge = trace_edge_at(process, trace, i);
		struct step step = { { edge->from, edge->to,
				       trace_edge_at(process, trace, i + 1)->from, NO_ROW, NO_ROW,
				       edge->type },
				     .count = 1 };

		process_add_step(process, &step);
	}
}

/* Adds traces that start at random among the program's first `span` trips, which it repeats. */
static void add_traces(struct profile *profile, program *trip_at, uint64_t span, size_t count,
		       uint64_t weight)
{
	struct process *process =
		processes_put(&profile->processes, &(struct process_id){ .pid = 1 });

	while (count--) {
		uint64_t index = chance(~(uint64_t)process->traces.count) % span;
		struct whole_trace *trace = dict_append(&process->traces);

		trace->weight = weight;
		while (trace->length < SAMPLE_MAX_ENTRIES)
			run_trip(process, trace, trip_at(index++ % span));
		count_steps(process, trace);
	}
}

static struct profile *profile_of(program *trip_at, uint64_t span, size_t traces)
{
	struct profile *profile =
		profile_new(&(struct window){ .sampling_config.looks_ahead = true });

	add_traces(profile, trip_at, span, traces, 1);
	return profile;
}

static struct site site_at(const struct profile *profile, uint64_t address)
{
	const struct process *process = dict_row(&profile->processes, 0);

	return (struct site){ address, NO_ROW, process->whole_hash };
}

static struct estimated_branch branch_of(const struct profile *profile, uint64_t address)
{
	CLEANUP(estimates_free) struct estimates *estimates = estimates_new(profile);
	struct site site = site_at(profile, address);

	assert_non_null(estimates_at(estimates, &site));
	return *estimates_at(estimates, &site);
}

static struct estimated_branch estimate(program *trip_at, uint64_t span, size_t traces,
					uint64_t address)
{
	CLEANUP(profile_free) struct profile *profile = profile_of(trip_at, span, traces);

	return branch_of(profile, address);
}

#define ENDLESS (1ULL << 40)
#define assert_between(value, low, high)                                                           \
	assert_in_range(llround((value)*1e6), llround((low)*1e6), llround((high)*1e6))

static struct trip correlated(uint64_t index)
{
	return (struct trip){ chance(index) & 1, chance(index) & 1 };
}

TEST(a_random_branch_is_missed_half_the_time_and_its_echo_never)
{
	CLEANUP(profile_free) struct profile *profile = profile_of(correlated, ENDLESS, 500);
	struct estimated_branch first = branch_of(profile, FIRST);

	assert_between(first.rate, 0.48, 0.52);
	assert_between(first.share, 0.99, 1);
	assert_between(first.taken / first.executions, 0.48, 0.52);
	assert_int_equal(first.traces, 500);
	assert_false(first.thin);
	assert_between(branch_of(profile, SECOND_BRANCH).rate, 0, 0.001);
	assert_true(branch_of(profile, LATCH).rate == 0);
}

static struct trip one_in_five(uint64_t index)
{
	return (struct trip){ chance(index) % 5 == 0 };
}

TEST(a_biased_branch_is_missed_as_often_as_it_goes_the_rare_way)
{
	assert_between(estimate(one_in_five, ENDLESS, 500, FIRST).rate, 0.19, 0.21);
}

TEST(a_short_pattern_is_learnt)
{
	for (uint64_t period = 4; period <= 1024; period *= 4)
		assert_between(estimate(correlated, period, 500, FIRST).rate, 0, 0.01);
}

TEST(random_data_that_is_gone_through_again_is_not_learnt_by_heart)
{
	assert_between(estimate(correlated, 1 << 16, 3000, FIRST).rate, 0.45, 0.55);
	assert_between(estimate(correlated, 1 << 18, 3000, FIRST).rate, 0.45, 0.55);
}

static struct trip sorted(uint64_t index)
{
	return (struct trip){ index >= ENDLESS / 2 };
}

TEST(sorted_data_is_predicted)
{
	assert_between(estimate(sorted, ENDLESS, 100, FIRST).rate, 0, 0.01);
}

static struct trip random_target(uint64_t index)
{
	return (struct trip){ .target = 1 + chance(index) % 8 };
}

static struct trip next_target(uint64_t index)
{
	return (struct trip){ .target = 1 + index % 8 };
}

TEST(an_indirect_branch_is_missed_unless_its_targets_have_an_order)
{
	assert_between(estimate(random_target, ENDLESS, 500, DISPATCH).rate, 0.85, 0.89);
	assert_between(estimate(next_target, ENDLESS, 500, DISPATCH).rate, 0, 0.001);
}

static struct trip forty_trips(uint64_t index)
{
	(void)index;
	return (struct trip){ .repeats = 39 };
}

TEST(the_end_of_a_loop_of_fixed_length_is_foreseen)
{
	assert_between(estimate(forty_trips, ENDLESS, 100, INNER_LATCH).rate, 0, 0.001);
}

static struct trip always(uint64_t index)
{
	(void)index;
	return (struct trip){ .first = true, .second = true, .repeats = 1 };
}

TEST(traces_count_by_their_weights)
{
	CLEANUP(profile_free) struct profile *profile = profile_of(correlated, ENDLESS, 400);
	double light = branch_of(profile, FIRST).executions, heavy;

	add_traces(profile, always, ENDLESS, 100, 24);
	heavy = branch_of(profile, FIRST).executions - light;
	assert_between(heavy / (100 * 24 * 32), 0.95, 1);
	assert_between(branch_of(profile, FIRST).rate * (light + heavy) / light, 0.45, 0.55);
}

TEST(the_uncertainty_covers_the_error_and_falls_with_more_traces)
{
	struct estimated_branch few = estimate(one_in_five, ENDLESS, 30, FIRST);
	struct estimated_branch many = estimate(one_in_five, ENDLESS, 3000, FIRST);

	assert_true(fabs(few.rate - 0.2) < 3 * few.uncertainty);
	assert_true(fabs(many.rate - 0.2) < 3 * many.uncertainty);
	assert_true(many.uncertainty < few.uncertainty / 3);
	assert_true(many.uncertainty < 0.003);
}

TEST(too_few_traces_give_no_estimate_and_say_so)
{
	CLEANUP(profile_free) struct profile *profile = profile_of(correlated, ENDLESS, 29);
	CLEANUP(estimates_free) struct estimates *estimates = estimates_new(profile);
	AUTO_FREE char *shortage = estimates_shortage(estimates);

	assert_false(estimates_are_known(estimates));
	assert_int_equal(estimates->branches.count, 0);
	assert_non_null(strstr(shortage, "too few traces"));
}

static struct trip_counts trips_of(program *trip_at)
{
	AUTO_SELECTION struct selection selection = { .sum = profile_of(trip_at, ENDLESS, 1000) };
	CLEANUP(estimates_free) struct estimates *estimates = estimates_new(selection.sum);
	CLEANUP(code_index_free) struct code_index *code_index = NULL;
	CLEANUP(trip_counter_free) struct trip_counter *counter = NULL;
	AUTO_DICT struct dict loops = { 0 };
	struct site header = site_at(selection.sum, INNER_TOP);

	assert_int_equal(code_index_new(&selection, "", false, &code_index), 0);
	counter = trip_counter_new(estimates, code_index);
	loops = hot_loops(code_index);
	assert_non_null(dict_get(&loops, &header));
	return *trip_counts_of_loop(counter, dict_get(&loops, &header));
}

static struct trip one_to_four_trips(uint64_t index)
{
	return (struct trip){ .repeats = chance(index) % 4 };
}

TEST(a_loop_has_the_trip_counts_that_it_was_given)
{
	struct trip_counts counts = trips_of(one_to_four_trips);
	struct trip_span spans[MAX_TRIP_SPANS];

	assert_true(counts.longer == 0);
	assert_int_equal(trip_counts_spans(&counts, spans), 4);
	for (uint32_t i = 0; i < 4; i++) {
		assert_int_equal(spans[i].least, i + 1);
		assert_int_equal(spans[i].most, i + 1);
		assert_between(spans[i].share, 0.24, 0.26);
	}
}

/* Traces see most visits of 50 trips cut short, and none of 500 whole. */
static struct trip short_and_long(uint64_t index)
{
	static const unsigned int trips[] = { 2, 2, 50, 500 };

	return (struct trip){ .repeats = trips[chance(index) % 4] - 1 };
}

TEST(visits_that_outlast_their_traces_keep_their_share)
{
	struct trip_counts counts = trips_of(short_and_long);

	assert_between(counts.shares[2], 0.46, 0.54);
	assert_between(counts.shares[50], 0.21, 0.29);
	assert_between(counts.longer, 0.21, 0.29);
	assert_between(trip_counts_share(&counts, 1, counts.horizon) + counts.longer, 0.999, 1.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_random_branch_is_missed_half_the_time_and_its_echo_never),
		cmocka_unit_test(a_biased_branch_is_missed_as_often_as_it_goes_the_rare_way),
		cmocka_unit_test(a_short_pattern_is_learnt),
		cmocka_unit_test(random_data_that_is_gone_through_again_is_not_learnt_by_heart),
		cmocka_unit_test(sorted_data_is_predicted),
		cmocka_unit_test(an_indirect_branch_is_missed_unless_its_targets_have_an_order),
		cmocka_unit_test(the_end_of_a_loop_of_fixed_length_is_foreseen),
		cmocka_unit_test(traces_count_by_their_weights),
		cmocka_unit_test(the_uncertainty_covers_the_error_and_falls_with_more_traces),
		cmocka_unit_test(too_few_traces_give_no_estimate_and_say_so),
		cmocka_unit_test(a_loop_has_the_trip_counts_that_it_was_given),
		cmocka_unit_test(visits_that_outlast_their_traces_keep_their_share),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
