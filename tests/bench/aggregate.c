/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Usage: aggregate PERF_DATA
 * Counts a recording's samples over and over in three ways, which take turns. Each line that it
 * prints has one round's nanoseconds a sample: without callers, with two, and through a ring.
 */
#include <bpf/bpf.h>
#include <sys/mman.h>
#include <time.h>

#include "lib/aggregate/aggregator.h"
#include "lib/base/log.h"
#include "lib/import/perf_file.h"
#include "lib/import/sample_record.h"
#include "ring.h"
#include "ring.skel.h"

#define ROUNDS 31
#define MAX_SAMPLES 4096
#define SAMPLES_A_ROUND 20000
#define DEFAULT_CALLERS 2
#define DEFAULT_MEMORY (32 * MIB)
#define COUNT_SLOTS (1 << 16)

struct samples {
	struct perf_file *file;
	struct sample *items;
	uint32_t count;
};

/* The peer is given every advantage: it applies no rule, and its table never fills. */
struct count {
	uint64_t hash, count, mispredicted, cycles;
};

static struct count counts[COUNT_SLOTS];

static void need(int r)
{
	if (r < 0)
		exit(log_failure(r));
}

static uint64_t own_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static int take_sample(const struct perf_event_header *header, struct cursor body, void *context)
{
	struct samples *samples = context;
	struct sample *sample = &samples->items[samples->count];

	if (header->type == PERF_RECORD_SAMPLE && samples->count < MAX_SAMPLES &&
	    sample_record_parse(&samples->file->recording, header->misc, body, sample, &body) == 0)
		samples->count += sample->entry_count > 0;
	return 0;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static struct count *count_under(uint64_t hash)
{
	size_t slot = hash % COUNT_SLOTS;

	while (counts[slot].count && counts[slot].hash != hash)
		slot = (slot + 1) % COUNT_SLOTS;
	counts[slot].hash = hash;
	counts[slot].count++;
	return &counts[slot];
}

static int count_message(void *context, void *data, size_t size)
{
	const struct ring_message *message = data;
	const struct entry *entries = (const void *)(message + 1);
	const uint64_t *frames = (const void *)(entries + message->entry_count);
	uint64_t stack = message->process.pid, next_from = 0;

	(void)context, (void)size;
	for (uint32_t i = 0; i < message->entry_count; i++) {
		uint64_t edge = mix(mix(message->process.pid, entries[i].from), entries[i].to);
		struct count *step = count_under(mix(edge, next_from));

		step->mispredicted += entries[i].mispredicted;
		step->cycles += entries[i].cycles;
		next_from = entries[i].from;
	}
	for (uint32_t i = 0; i < message->frame_count; i++)
		stack = mix(stack, frames[i]);
	count_under(stack);
	return 0;
}

/* A way to count a batch of samples. */
struct way {
	struct sample *batch;
	void (*count)(const struct way *way);
	struct aggregator *aggregator;
	struct ring_bpf *bpf;
	struct ring_buffer *ring;
};

static void count_in_kernel(const struct way *way)
{
	need(aggregator_replay(way->aggregator, 0, 0, REPLAY_BATCH) == REPLAY_BATCH ? 0 : -ENOSPC);
}

static struct way open_aggregator(uint32_t callers)
{
	const struct program_settings settings = {
		.program = REPLAY_PROGRAM,
		.memory = DEFAULT_MEMORY,
		.kernel_start = KERNEL_START_64,
		.callers = callers,
	};
	struct way way = { .count = count_in_kernel };

	need(aggregator_open(&settings, &way.aggregator));
	way.batch = aggregator_batch(way.aggregator, 0);
	return way;
}

static void count_through_ring(const struct way *way)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run) };

	need(bpf_prog_test_run_opts(bpf_program__fd(way->bpf->progs.copy_batch), &run));
	need(ring_buffer__consume(way->ring) == REPLAY_BATCH ? 0 : -ENOSPC);
}

static struct way open_ring(void)
{
	struct way way = { .count = count_through_ring, .bpf = must(ring_bpf__open_and_load()) };

	way.batch = mmap(NULL, REPLAY_BATCH * sizeof(struct sample), PROT_WRITE, MAP_SHARED,
			 bpf_map__fd(way.bpf->maps.batch), 0);
	need(way.batch == MAP_FAILED ? -errno : 0);
	way.ring =
		must(ring_buffer__new(bpf_map__fd(way.bpf->maps.ring), count_message, NULL, NULL));
	return way;
}

/* A sample has just been written when it is counted, here as in an interrupt. */
static double time_a_sample(const struct way *way, const struct samples *samples)
{
	uint64_t spent = 0, done = 0;

	while (done < SAMPLES_A_ROUND) {
		uint64_t began;

		for (size_t i = 0; i < REPLAY_BATCH; i++) {
			const struct sample *sample = &samples->items[done++ % samples->count];

			memcpy(&way->batch[i], sample,
			       offsetof(struct sample, entries[sample->entry_count]));
			memcpy(way->batch[i].frames, sample->frames,
			       (sample->depth[CONTEXT_KERNEL] + sample->depth[CONTEXT_USER]) *
				       sizeof(*sample->frames));
		}
		began = own_time();
		way->count(way);
		spent += own_time() - began;
	}
	return (double)spent / (double)done;
}

int main(int argc, char **argv)
{
	AUTO_FREE struct sample *items = allocate(MAX_SAMPLES, sizeof(*items));
	const struct way ways[] = { open_aggregator(0), open_aggregator(DEFAULT_CALLERS),
				    open_ring() };
	struct samples samples = { .items = items };

	need(argc == 2 ? perf_file_open(argv[1], &samples.file) : -EINVAL);
	recording_settle(&samples.file->recording);
	need(perf_file_walk(samples.file, "reading", take_sample, &samples));
	need(samples.count ? 0 : -ENODATA);

	for (size_t i = 0; i < ROUNDS * LENGTH(ways); i++)
		printf("%.0f%c", time_a_sample(&ways[i % LENGTH(ways)], &samples),
		       (i + 1) % LENGTH(ways) ? ' ' : '\n');
	return 0;
}
