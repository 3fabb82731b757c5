/* SPDX-License-Identifier: BSD-2-Clause */
/* The real aggregator gives the same counts whenever it is drained. */
#include <unistd.h>

#include "lib/aggregate/drain.h"
#include "tests/unit/properties/made_up.h"
#include "tests/unit/unit.h"

#define SAMPLES REPLAY_BATCH
#define ROUNDS 48

static uint64_t random_address(void)
{
	return (random_below(8) ? 0x1000 : KERNEL_START_64) + random_below(12);
}

static void make_up_sample(struct sample *sample, uint64_t time)
{
	*sample = (struct sample){ .process.pid = 1 + random_below(5),
				   .time = time,
				   .period = random_below(1000),
				   .entry_count = random_below(33) };
	sample->depth[CONTEXT_USER] = 1 + random_below(4);
	for (int i = 0; i < sample->depth[CONTEXT_USER]; i++)
		sample->frames[i] = 0x1000 + random_below(4);
	for (uint32_t i = 0; i < sample->entry_count; i++)
		sample->entries[i] =
			(struct entry){ .from = random_below(20) ? random_address() : 0,
					.to = random_address(),
					.mispredicted = random_below(2),
					.cycles = random_below(4),
					.type = random_below(BRANCH_SYSCALL) };
}

static struct tracker *mapped_processes(void)
{
	struct tracker *tracker = tracker_new(TRACK_RECORDING);
	struct side_band_events events = { 0 };

	for (int32_t pid = 1; pid <= 4; pid++)
		*APPEND(events.items, events.count) =
			(struct side_band_event){ .kind = SIDE_BAND_MAP,
						  .pid = pid,
						  .region = { .start = 0x1000, .end = 0x2000 } };
	tracker_apply(tracker, &events);
	return tracker;
}

/* Drains after at most `stride` samples, each time into a profile of its own. */
static uint64_t count_in_strides(struct aggregator *aggregator, uint32_t stride,
				 struct counters *counters)
{
	struct tracker *tracker = mapped_processes();
	uint64_t sum = 0;

	for (uint32_t next = 0; next < SAMPLES;) {
		CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
		uint32_t length = stride < SAMPLES ? random_below(stride + 1) : stride;
		int reached = aggregator_replay(aggregator, 0, next, min(next + length, SAMPLES));
		struct quiet_table table;
		struct counters totals;

		assert_in_range(reached, next, SAMPLES);
		next = reached;
		table = aggregator_table(aggregator, 0);
		drain_table(&table,
			    &(struct drain_target){ &profile, 1, tracker, NULL, KERNEL_START_64 });
		aggregator_empty(aggregator, 0);

		sum += checksum(profile);
		totals = profile_totals(profile);
		counters_add(counters, &totals);
	}
	tracker_free(tracker);
	return sum;
}

TEST(draining_at_any_moment_gives_the_same_counts)
{
	const struct program_settings settings = { .program = REPLAY_PROGRAM,
						   .memory = 16 * MIB,
						   .kernel_start = KERNEL_START_64,
						   .callers = 2 };
	CLEANUP(aggregator_free) struct aggregator *aggregator = NULL;

	if (geteuid() != 0)
		skip();
	assert_int_equal(aggregator_open(&settings, &aggregator), 0);

	for (int round = 0; round < ROUNDS; round++) {
		struct sample *batch = aggregator_batch(aggregator, 0);
		struct counters once = { 0 }, often = { 0 };
		uint64_t entries = 0;

		for (uint32_t i = 0; i < SAMPLES; i++) {
			make_up_sample(&batch[i], 1 + i);
			entries += batch[i].entry_count;
		}
		assert_int_equal(count_in_strides(aggregator, SAMPLES, &once),
				 count_in_strides(aggregator, 2 << round % 6, &often));
		assert_memory_equal(&once, &often, sizeof(once));
		assert_int_equal(often.count[COUNT_SAMPLES], SAMPLES);
		assert_int_equal(often.count[COUNT_ENTRIES], entries);
		assert_true(often.count[COUNT_RANGES] > 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(draining_at_any_moment_gives_the_same_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
