/* SPDX-License-Identifier: BSD-2-Clause */
/* The sample of whole traces: stored as it is, bounded, and drawn in proportion. */
#include <unistd.h>

#include "lib/profile/merge.h"
#include "lib/profile/whole_traces.h"
#include "lib/store/recording.h"
#include "lib/store/store.h"
#include "tests/unit/properties/made_up.h"
#include "tests/unit/unit.h"

#define EPOCH (20000 * DAY)
#define WEIGHT 1000

struct bench {
	char path[32];
	struct store *store;
	uint64_t now;
};

static int set_up(void **state)
{
	struct bench *bench = *state = NEW(struct bench);

	fill_text(bench->path, sizeof(bench->path), "/dev/shm/brprof-test-XXXXXX");
	close(mkstemp(bench->path));
	bench->now = EPOCH;
	return store_open_history(bench->path, &bench->store);
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	store_close(bench->store);
	unlink(bench->path);
	free(bench);
	return 0;
}

static struct profile *next_minute(struct bench *bench)
{
	struct profile *profile = profile_new(
		&(struct window){ .sampling_config = { .source = "lookahead", .looks_ahead = true },
				  .host = "host",
				  .boot_id = "boot" });

	profile->window.sequence = profile->window.start = bench->now;
	profile->window.duration = MINUTE;
	profile->window.end = bench->now += MINUTE;
	return profile;
}

/* Frees the profile. */
static void write_minute(struct bench *bench, struct profile *profile)
{
	store_set_clock(bench->store, bench->now);
	assert_int_equal(store_write(bench->store, &(struct profiles){ &profile, 1 }), 0);
	profile_free(profile);
}

static uint32_t add_place(struct process *process, uint64_t address)
{
	return dict_add(&process->places, &(struct place_key){ address, NO_ROW, CONTEXT_USER });
}

/* Adds traces that wander among `span` addresses from `base` on. */
static void add_traces(struct profile *profile, int32_t pid, const char *comm, uint32_t count,
		       uint64_t base, uint32_t span)
{
	struct process *process =
		processes_put(&profile->processes, &(struct process_id){ .pid = pid });

	replace_text(&process->labels[LABEL_COMM], comm);
	process->counters.count[COUNT_SAMPLES] += 4ULL * count;
	while (count--) {
		struct whole_trace trace = { WEIGHT, 1 + random_below(span > 1 ? 128 : 1) };

		for (size_t i = 0; i < trace.length; i++) {
			struct trace_edge_key edge = { .type = random_below(BRANCH_TYPE_COUNT) };

			edge.from = add_place(process, base + random_below(span));
			edge.to = add_place(process, base + random_below(span));
			trace.edges[i] = dict_add(&process->trace_edges, &edge);
		}
		*(struct whole_trace *)dict_append(&process->traces) = trace;
	}
}

static uint64_t digest_traces(const struct profile *profile)
{
	struct digest digest = { 0 };

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct whole_trace, trace, &process->traces) {
			for (size_t i = 0; i < trace->length; i++) {
				const struct trace_edge_key *edge =
					trace_edge_at(process, trace, i);
				uint64_t facts[] = { process_place(process, edge->from)->address,
						     process_place(process, edge->to)->address,
						     edge->type, trace->weight, i };

				digest_bytes(&digest, facts, sizeof(facts));
			}
		}
	}
	return digest.low;
}

struct tally {
	uint64_t traces, weight;
};

/* Sums the traces that begin at an address. */
static struct tally tally_at(const struct profile *profile, uint64_t address)
{
	struct tally tally = { 0 };

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct whole_trace, trace, &process->traces) {
			if (process_place(process, trace_edge_at(process, trace, 0)->from)
				    ->address != address)
				continue;
			tally.traces++;
			tally.weight += trace->weight;
		}
	}
	return tally;
}

/* `traces` of `taken` should be left, to within a few for rounding, with the weight of all. */
static void expect_drawn(struct tally tally, uint64_t traces, uint64_t taken)
{
	assert_in_range(tally.traces, traces - 3, traces + 3);
	assert_in_range(tally.weight, taken * WEIGHT * 98 / 100, taken * WEIGHT * 102 / 100);
}

static const struct profile *read_history(const struct bench *bench, struct detail detail,
					  struct profiles *into)
{
	AUTO_FREE struct filter *filter = NEW(struct filter);

	filter->detail = detail;
	profiles_clear(into);
	assert_int_equal(store_read(bench->store, filter, NULL, into), 0);
	assert_int_equal(into->count, 1);
	return into->items[0];
}

TEST(few_traces_are_stored_and_added_as_they_are)
{
	struct bench *bench = *state;
	CLEANUP(profile_free) struct profile *sum = next_minute(bench);
	AUTO_PROFILES struct profiles read = { 0 };
	struct detail little = { STACKS_NONE, STEPS_NONE };

	for (int round = 0; round < 20; round++) {
		struct profile *profile = next_minute(bench);

		add_traces(profile, 1, "app", 1 + random_below(20), 1, 1 << random_below(12));
		profile_merge(sum, profile, NULL);
		write_minute(bench, profile);
	}
	assert_int_not_equal(digest_traces(sum), 0);
	assert_int_equal(digest_traces(read_history(bench, (struct detail){ 0 }, &read)),
			 digest_traces(sum));
	assert_int_equal(digest_traces(read_history(bench, little, &read)), 0);
	little.traces = true;
	assert_int_equal(digest_traces(read_history(bench, little, &read)), digest_traces(sum));
}

TEST(bound_is_shared_by_a_programs_processes_and_spares_other_programs)
{
	CLEANUP(profile_free) struct profile *profile = next_minute(*state);

	for (int32_t pid = 1; pid <= 3000; pid++)
		add_traces(profile, pid, "brief", 1, 1, 1);
	add_traces(profile, 4000, "brief", 1000, 2, 1);
	add_traces(profile, 5000, "other", 400, 3, 1);
	whole_traces_bound(profile, 1000);
	expect_drawn(tally_at(profile, 1), 750, 3000);
	expect_drawn(tally_at(profile, 2), 250, 1000);
	expect_drawn(tally_at(profile, 3), 400, 400);
}

TEST(merged_windows_and_queries_draw_from_their_parts_in_proportion)
{
	const struct retention retention = { 365 * DAY, GIB, 10 * MINUTE };
	struct bench *bench = *state;
	AUTO_PROFILES struct profiles read = { 0 };
	const struct profile *sum;

	for (int minute = 0; minute < 10; minute++) {
		struct profile *profile = next_minute(bench);

		add_traces(profile, 1, "app", minute < 5 ? 1200 : 3600, minute < 5 ? 1 : 2, 1);
		write_minute(bench, profile);
	}
	sum = read_history(bench, (struct detail){ 0 }, &read);
	expect_drawn(tally_at(sum, 1), TRACES_IN_PROFILE / 4, 6000);
	expect_drawn(tally_at(sum, 2), TRACES_IN_PROFILE * 3 / 4, 18000);

	store_set_clock(bench->store, bench->now + HOUR);
	assert_int_equal(store_coarsen(bench->store, &retention, &(struct upkeep){ 0 }), 1);
	sum = read_history(bench, (struct detail){ 0 }, &read);
	expect_drawn(tally_at(sum, 1), TRACES_IN_WINDOW / 4, 6000);
	expect_drawn(tally_at(sum, 2), TRACES_IN_WINDOW * 3 / 4, 18000);
}

TEST(recording_keeps_its_traces_when_its_windows_are_summed)
{
	struct bench *bench = *state;
	AUTO_PROFILES struct profiles read = { 0 };

	for (int minute = 0; minute < 3; minute++) {
		struct profile *profile = next_minute(bench);

		add_traces(profile, 1, "app", 2000, 1, 1);
		write_minute(bench, profile);
	}
	assert_int_equal(store_sum_windows(bench->store), 0);
	expect_drawn(tally_at(read_history(bench, (struct detail){ 0 }, &read), 1), 6000, 6000);
}

TEST(answer_for_many_programs_is_bounded_as_a_whole)
{
	struct bench *bench = *state;
	struct profile *profile = next_minute(bench);
	AUTO_PROFILES struct profiles read = { 0 };
	const struct profile *sum;

	for (int32_t pid = 1; pid <= 8; pid++)
		add_traces(profile, pid, (char[]){ (char)('a' + pid), '\0' }, 6000, pid, 1);
	write_minute(bench, profile);
	sum = read_history(bench, (struct detail){ .by_program = true, .traces = true }, &read);
	for (int pid = 1; pid <= 8; pid++)
		expect_drawn(tally_at(sum, pid), TRACES_IN_ANSWER / 8, 6000);
}

/* Adds a process that has many samples and no whole trace, as those of older versions have. */
static void add_untraced(struct profile *profile, int32_t pid, const char *comm)
{
	add_traces(profile, pid, comm, 0, 0, 1);
	processes_put(&profile->processes, &(struct process_id){ .pid = pid })
		->counters.count[COUNT_SAMPLES] = 2000000;
}

TEST(small_program_keeps_enough_traces_beside_busy_ones)
{
	struct bench *bench = *state;
	struct profile *profile = next_minute(bench);
	AUTO_PROFILES struct profiles read = { 0 };
	struct tally small;

	for (int32_t pid = 1; pid <= 4; pid++)
		add_untraced(profile, pid, (char[]){ (char)('a' + pid), '\0' });
	add_traces(profile, 5, "small", 2000, 5, 1);
	write_minute(bench, profile);
	small = tally_at(
		read_history(bench, (struct detail){ .by_program = true, .traces = true }, &read),
		5);

	/* The roots of the samples are 1,414 four times, and 89. */
	expect_drawn(small, TRACES_IN_ANSWER * 894 / (4 * 14142 + 894), 2000);
}

TEST(older_windows_leave_the_newer_their_traces)
{
	struct bench *bench = *state;
	struct profile *old = next_minute(bench), *new = next_minute(bench);
	AUTO_FREE struct filter *filter = NEW(struct filter);
	AUTO_PROFILES struct profiles read = { 0 };

	old->window.sampling_config.depth = 32;
	add_untraced(old, 1, "app");
	add_traces(new, 1, "app", 2000, 1, 1);
	write_minute(bench, old);
	write_minute(bench, new);
	filter->detail = (struct detail){ .by_program = true, .traces = true };
	assert_int_equal(store_read(bench->store, filter, NULL, &read), 0);
	assert_int_equal(read.count, 2);
	expect_drawn(tally_at(read.items[1], 1), 2000, 2000);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STORE(few_traces_are_stored_and_added_as_they_are),
		WITH_STORE(bound_is_shared_by_a_programs_processes_and_spares_other_programs),
		WITH_STORE(merged_windows_and_queries_draw_from_their_parts_in_proportion),
		WITH_STORE(recording_keeps_its_traces_when_its_windows_are_summed),
		WITH_STORE(answer_for_many_programs_is_bounded_as_a_whole),
		WITH_STORE(small_program_keeps_enough_traces_beside_busy_ones),
		WITH_STORE(older_windows_leave_the_newer_their_traces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
