/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The two halves of a recording's samples are counted at the same time, by two threads and into the
 * two tables. The earlier half is drained first, so the result does not depend on which is faster.
 *
 * Counting reads the tracker and a drain changes it, so the two never overlap: the earlier half
 * drains once the later one has paused, and the later one once the earlier has finished.
 */
#include "lib/import/replay.h"

/* If the later half has to read past the earlier one, it gets a little under half of the samples.
 */
#define EARLIER_PERCENT 54

enum {
	EARLIER,
	LATER
};

struct half {
	const struct replay *replay;
	uint32_t table;      /* EARLIER or LATER */
	uint64_t first, end; /* the serial numbers of its samples */
	sem_t *turn;         /* posted when it may drain */
	sem_t *others_turn;  /* NULL once it has been posted */

	struct replay_position at;
	uint32_t batched;
	uint32_t *depths; /* the most entries in a sample, for each event */
	struct replay_totals totals;
} __attribute__((aligned(64)));

static void half_clear(struct half *half)
{
	free(half->depths);
}

#define AUTO_HALF __attribute__((cleanup(half_clear)))

static void await_turn(struct half *half)
{
	if (half->table == LATER && half->others_turn)
		sem_post(TAKE(half->others_turn));
	while (half->turn && sem_wait(half->turn) < 0)
		continue;
	half->turn = NULL;
}

static void drain(struct half *half)
{
	struct aggregator *aggregator = half->replay->aggregator;
	struct quiet_table table = aggregator_table(aggregator, half->table);

	await_turn(half);
	drain_table(&table, half->replay->target);
	aggregator_empty(aggregator, half->table);
}

static int count_batch(struct half *half)
{
	for (uint32_t next = 0; next < half->batched;) {
		int r = aggregator_replay(half->replay->aggregator, half->table, next,
					  half->batched);

		if (r < 0)
			return r;
		next = r;
		if (next < half->batched)
			drain(half);
	}
	half->batched = 0;
	return 0;
}

static void identify(struct tracker *tracker, struct sample *sample)
{
	struct process_image *image =
		tracker_find(tracker, (int32_t)sample->process.pid, sample->time);
	const char *comm;

	sample->process.owner_uid = sample->process.owner_gid = OWNER_NONE;
	sample->process.uid = sample->process.gid = OWNER_UNKNOWN;
	sample->flags |= SAMPLE_SAME_MAPPINGS;
	sample->process.epoch = space_epoch(tracker->kernel, sample->time);
	if (sample->process.pid == 0)
		fill_text(sample->comm, sizeof(sample->comm), "swapper");
	if (!image)
		return;

	sample->process.start_time = image->forked;
	sample->process.exec_id = image->execs;
	sample->process.epoch += space_epoch(image->space, sample->time);
	comm = process_image_comm_at(image, sample->time);
	if (comm && *comm)
		memcpy(sample->comm, comm, sizeof(sample->comm));
}

/* Names the sample's thread. A main thread has its process's name, and needs no search. */
static void name_thread(const struct thread_names *threads, struct sample *sample)
{
	const char *name = sample->tid == sample->process.pid
				   ? sample->comm
				   : thread_names_find(threads, sample->tid, sample->time);

	if (name)
		memcpy(sample->thread, name, sizeof(sample->thread));
}

static int take_sample(const struct perf_event_header *header, struct cursor body, void *context)
{
	struct half *half = context;
	const struct replay *replay = half->replay;
	const struct recording *recording = &replay->file->recording;
	struct sample *sample = &aggregator_batch(replay->aggregator, half->table)[half->batched];
	struct cursor rest;
	uint64_t time;

	if (header->type != PERF_RECORD_SAMPLE)
		return 0;
	if (half->at.serial == half->end)
		return -ECANCELED;

	time = record_clock_time(&half->at.clock, recording, header->type, body);
	if (half->at.serial++ < half->first)
		return 0;
	if (sample_record_parse(recording, header->misc, body, sample, &rest) < 0) {
		half->totals.malformed++;
		return 0;
	}
	sample->time = time;
	identify(replay->target->tracker, sample);
	name_thread(replay->threads, sample);
	if (replay->user_stacks)
		user_stacks_unwind(
			replay->user_stacks,
			tracker_find(replay->target->tracker, (int32_t)sample->process.pid, time),
			rest, sample);

	half->depths[sample->process.event] =
		max(half->depths[sample->process.event], sample->entry_count);
	half->totals.oversized += sample->surplus_entries > 0;
	half->totals.times.first = min(half->totals.times.first, time);
	half->totals.times.last = max(half->totals.times.last, time);
	return ++half->batched == REPLAY_BATCH ? count_batch(half) : 0;
}

/* Only the later half reads to the end, so its progress is the one that is shown. */
static int count_half(struct half *half)
{
	const char *stage = half->table == LATER ? "counting samples" : NULL;
	struct perf_file file = *half->replay->file;
	struct stream rest;
	int r;

	if (half->table == LATER && half->replay->middle) {
		rest = file.streams[0];
		rest.start = rest.middle;
		file.streams = &rest;
		half->at = *half->replay->middle;
	}
	r = perf_file_walk(&file, stage, take_sample, half);
	if (r < 0 && r != -ECANCELED)
		return r;
	r = count_batch(half);
	if (r < 0)
		return r;

	drain(half);
	return 0;
}

/* Even a half that fails must give the other its turn. */
static int run_half(void *context)
{
	struct half *half = context;
	int r = count_half(half);

	if (half->others_turn)
		sem_post(half->others_turn);
	return r;
}

static struct half half_new(const struct replay *replay, uint32_t table, sem_t turns[2])
{
	uint64_t middle = replay->middle ? replay->middle->serial
					 : replay->sample_count * EARLIER_PERCENT / 100;

	return (struct half){
		.replay = replay,
		.table = table,
		.first = table == EARLIER ? 0 : middle,
		.end = table == EARLIER ? middle : UINT64_MAX,
		.turn = &turns[table],
		.others_turn = &turns[!table],
		.depths = allocate(replay->target->profile_count, sizeof(uint32_t)),
		.totals.times = { UINT64_MAX, 0 },
	};
}

static struct replay_totals sum_halves(const struct half *one, const struct half *other)
{
	const struct drain_target *target = one->replay->target;

	for (size_t i = 0; i < target->profile_count; i++)
		target->profiles[i]->window.sampling_config.depth =
			max(one->depths[i], other->depths[i]);
	return (struct replay_totals){
		.times = { min(one->totals.times.first, other->totals.times.first),
			   max(one->totals.times.last, other->totals.times.last) },
		.malformed = one->totals.malformed + other->totals.malformed,
		.oversized = one->totals.oversized + other->totals.oversized,
	};
}

int replay_samples(const struct replay *replay, struct replay_totals *totals)
{
	sem_t turns[2];
	AUTO_HALF struct half earlier = half_new(replay, EARLIER, turns);
	AUTO_HALF struct half later = half_new(replay, LATER, turns);
	int r;

	sem_init(&turns[EARLIER], 0, 0);
	sem_init(&turns[LATER], 0, 0);
	r = run_both(run_half, &earlier, run_half, &later);
	if (r < 0)
		return r;

	*totals = sum_halves(&earlier, &later);
	return 0;
}
