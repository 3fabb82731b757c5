/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/aggregator.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

/* The hash indexes get at most one part in this many of a table. */
#define INDEX_SHARE 8

#define SMALL_BUDGET (8 * MIB)

struct mapped {
	void *data;
	size_t size;
};

struct aggregator {
	struct programs *programs;
	struct ring_buffer *requests;
	struct table_layout layout;
	struct mapped tables, stats, batch;
	int generation_fds[GENERATIONS]; /* maps that each hold one table's number */
	uint32_t shards;
	uint32_t generation;
	bool replays;
};

/*
 * A table is drained when half full, and the other half is for a drain that comes late. If that
 * needs less than the allowed memory, up to three quarters of a large budget are left unused.
 */
static uint64_t memory_needed(const struct program_settings *settings, uint32_t shards)
{
	uint64_t records = min(settings->records_a_drain, UINT32_MAX) * shards;
	uint64_t needed = GENERATIONS * 2 * records * sizeof(struct step_record);
	uint64_t least = max(settings->memory / 4, SMALL_BUDGET);

	return records ? min(max(needed, least), settings->memory) : settings->memory;
}

/* An index that is larger than its records need only adds cache misses. */
static struct table_layout plan_layout(const struct program_settings *settings, uint32_t shards)
{
	struct table_layout layout = {
		.size = memory_needed(settings, shards) / GENERATIONS / 64 * 64, .buckets = 1
	};
	uint64_t records = settings->records_a_drain ?: UINT64_MAX;
	size_t bucket_row = shards * sizeof(struct bucket);

	while (2 * layout.buckets * bucket_row <= layout.size / INDEX_SHARE &&
	       (uint64_t)layout.buckets * BUCKET_SLOTS < records)
		layout.buckets *= 2;
	layout.records_at = sizeof(struct table_head) + layout.buckets * bucket_row;
	layout.watermark = (layout.size - min(layout.records_at, layout.size)) / 2;
	return layout;
}

static int map_array(const struct bpf_map *map, struct mapped *mapped)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (data == MAP_FAILED)
		return fail_errno("cannot map the BPF array %s", bpf_map__name(map));
	*mapped = (struct mapped){ data, size };

	/* Keep the tables out of forked workers, which must not be able to write to the counts. */
	return madvise(data, size, MADV_DONTFORK) < 0 ? fail_errno("cannot protect the tables") : 0;
}

static int ignore_request(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static int connect_maps(struct aggregator *aggregator)
{
	const struct programs *programs = aggregator->programs;
	const uint32_t zero = 0, one = 1;
	int r;

	aggregator->generation_fds[0] = programs_map_fd(programs, "generation_0");
	aggregator->generation_fds[1] = programs_map_fd(programs, "generation_1");
	r = bpf_map_update_elem(aggregator->generation_fds[1], &zero, &one, BPF_ANY);
	if (r < 0)
		return fail(r, "cannot number the tables: %s", strerror(-r));

	r = map_array(programs_map(programs, "tables"), &aggregator->tables);
	if (r < 0)
		return r;
	if (aggregator->replays)
		return map_array(programs_map(programs, "replay_batch"), &aggregator->batch);

	aggregator->requests =
		ring_buffer__new(aggregator_request_fd(aggregator), ignore_request, NULL, NULL);
	if (!aggregator->requests)
		return fail_errno("cannot map the BPF ring buffer");
	return map_array(programs_map(programs, "source_stats"), &aggregator->stats);
}

int aggregator_open(const struct program_settings *settings, struct aggregator **result)
{
	CLEANUP(aggregator_free) struct aggregator *aggregator = NEW(struct aggregator);
	int r;

	aggregator->replays = streq(settings->program, REPLAY_PROGRAM);
	r = aggregator->replays ? 1 : libbpf_num_possible_cpus();
	if (r < 0)
		return fail(r, "cannot count the CPUs in /sys: %s", strerror(-r));

	aggregator->shards = r;
	aggregator->layout = plan_layout(settings, aggregator->shards);
	if (aggregator->layout.watermark < aggregator->layout.size / 4)
		return fail(-ENOSPC, "the tables' memory is too small for %d CPUs", r);

	r = programs_load(settings, &aggregator->layout, aggregator->shards, &aggregator->programs);
	if (r < 0)
		return r;

	r = connect_maps(aggregator);
	if (r < 0)
		return r;

	*result = TAKE(aggregator);
	return 0;
}

static void unmap(const struct mapped *mapped)
{
	if (mapped->data)
		munmap(mapped->data, mapped->size);
}

void aggregator_free(struct aggregator *aggregator)
{
	if (!aggregator)
		return;

	unmap(&aggregator->tables);
	unmap(&aggregator->stats);
	unmap(&aggregator->batch);
	ring_buffer__free(aggregator->requests);
	programs_free(aggregator->programs);
	free(aggregator);
}

const struct programs *aggregator_programs(const struct aggregator *aggregator)
{
	return aggregator->programs;
}

static struct table_head *table(const struct aggregator *aggregator, uint32_t generation)
{
	return (void *)((uint8_t *)aggregator->tables.data + generation * aggregator->layout.size);
}

static uint32_t records_end(const struct aggregator *aggregator, uint32_t generation)
{
	uint64_t used = __atomic_load_n(&table(aggregator, generation)->used, __ATOMIC_RELAXED);

	return min(aggregator->layout.records_at + used, aggregator->layout.size);
}

static int switch_generation(struct aggregator *aggregator)
{
	int current = programs_map_fd(aggregator->programs, "current_generation");
	int next = aggregator->generation_fds[!aggregator->generation];
	const uint32_t zero = 0;
	int r;

	r = bpf_map_update_elem(current, &zero, &next, BPF_ANY);
	if (r < 0)
		return fail(r, "cannot swap the tables: %s", strerror(-r));
	aggregator->generation = !aggregator->generation;
	return 0;
}

struct quiet_table aggregator_table(const struct aggregator *aggregator, uint32_t generation)
{
	const struct table_head *head = table(aggregator, generation);

	return (struct quiet_table){
		.base = (const uint8_t *)head,
		.records_at = aggregator->layout.records_at,
		.records_end = records_end(aggregator, generation),
		.unattributed = &head->unattributed,
	};
}

void aggregator_empty(struct aggregator *aggregator, uint32_t generation)
{
	if (table(aggregator, generation)->used)
		memset(table(aggregator, generation), 0, records_end(aggregator, generation));
}

int aggregator_swap(struct aggregator *aggregator, struct quiet_table *quiet)
{
	int r = switch_generation(aggregator);

	if (r < 0)
		return r;

	*quiet = aggregator_table(aggregator, !aggregator->generation);
	return 0;
}

void aggregator_recycle(struct aggregator *aggregator)
{
	aggregator_empty(aggregator, !aggregator->generation);
}

int aggregator_request_fd(const struct aggregator *aggregator)
{
	return programs_map_fd(aggregator->programs, "drain_requests");
}

bool aggregator_take_request(struct aggregator *aggregator)
{
	ring_buffer__consume(aggregator->requests);
	return table(aggregator, aggregator->generation)->used >= aggregator->layout.watermark;
}

uint64_t aggregator_memory(const struct aggregator *aggregator)
{
	return aggregator->tables.size;
}

double aggregator_fill(const struct aggregator *aggregator)
{
	const struct table_layout *layout = &aggregator->layout;

	return (double)(records_end(aggregator, aggregator->generation) - layout->records_at) /
	       (layout->size - layout->records_at);
}

struct source_stats aggregator_stats(const struct aggregator *aggregator)
{
	const size_t words = sizeof(struct source_stats) / sizeof(__u64);
	const volatile __u64 *counters = aggregator->stats.data;
	struct source_stats sum = { 0 };

	for (size_t i = 0; i < aggregator->shards * words; i++)
		((__u64 *)&sum)[i % words] += counters[i];
	return sum;
}

struct sample *aggregator_batch(struct aggregator *aggregator, uint32_t generation)
{
	return (struct sample *)aggregator->batch.data + (size_t)generation * REPLAY_BATCH;
}

int aggregator_replay(struct aggregator *aggregator, uint32_t generation, uint32_t first,
		      uint32_t end)
{
	uint64_t arguments[] = { first, end - first, generation };
	int fd = bpf_program__fd(programs_entry(aggregator->programs));
	int r = program_call(fd, arguments, LENGTH(arguments));

	return r < 0 ? fail(r, "cannot run the replay program: %s", strerror(-r)) : r;
}
