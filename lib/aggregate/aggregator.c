/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/aggregator.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/aggregate/guard.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/kernel/kernel_types.h"
#include "lib/kernel/privileges.h"
#include "lib/kernel/skeleton.h"
#include "lib/unwind/unwinder.h"

/* The indexes get at most this part of a table. */
#define INDEX_SHARE 8

#define SMALL_BUDGET (8 * MIB)

#define FIRST_PID_NAMESPACE 0xeffffffcU

struct mapped {
	void *data;
	size_t size;
};

struct aggregator {
	struct brprof_bpf *bpf;
	struct bpf_program *program;
	struct ring_buffer *requests;
	struct table_layout layout;
	struct mapped tables, stats, batch;
	uint32_t shards;
	uint32_t generation;
	bool replays;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	PRINTF(2, 0);

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && log_debugging() ? vfprintf(stderr, format, arguments) : 0;
}

/*
 * A table is drained when half full, and the other half is for a drain that comes late. Where that
 * is less than the budget, up to half of the budget is left unused.
 */
static uint64_t memory_needed(const struct aggregator_settings *settings, uint32_t shards)
{
	uint64_t records = min(settings->records_a_drain, UINT32_MAX) * shards;
	uint64_t needed = GENERATIONS * 2 * records * sizeof(struct step_record);

	if (settings->memory < SMALL_BUDGET)
		return settings->memory;
	return records ? min(max(needed, settings->memory / 2), settings->memory)
		       : settings->memory;
}

/* An index that is larger than its records need only adds cache misses. */
static struct table_layout plan_layout(const struct aggregator_settings *settings, uint32_t shards)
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

static uint32_t own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

static int set_constants(struct aggregator *aggregator, const struct aggregator_settings *settings)
{
	struct brprof_bpf__rodata *constants = aggregator->bpf->rodata;

	constants->layout = aggregator->layout;
	constants->kernel_start = settings->kernel_start;
	constants->caller_limit = settings->callers;
	constants->source = settings->source;
	constants->probe = settings->probe;
	constants->scope = settings->scope;
	constants->pid_namespace = own_pid_namespace();
	constants->kernel_frame_limit =
		read_integer("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);

	if (getrandom(&constants->hash_seed, sizeof(constants->hash_seed), GRND_INSECURE) < 0 ||
	    getrandom(constants->step_factors, sizeof(constants->step_factors), GRND_INSECURE) < 0)
		return fail_errno("cannot get random bytes");
	return 0;
}

static bool is_needed(const char *name, const struct aggregator_settings *settings,
		      const char *guard_hook)
{
	if (startswith(name, "tree_"))
		return settings->scope == SCOPE_TREE;
	if (streq(name, GUARD_FENTRY_HOOK) || streq(name, GUARD_SYSCALL_HOOK))
		return streq(name, guard_hook);
	if (startswith(name, "guard_"))
		return guard_hook != NULL;
	return streq(name, settings->program);
}

/* Loads, and gives memory to, only what this run needs. */
static int choose_parts(struct aggregator *aggregator, const struct aggregator_settings *settings,
			const struct btf *kernel)
{
	const char *guard_hook = settings->guarded ? guard_choose_hook(kernel) : NULL;
	struct brprof_bpf *bpf = aggregator->bpf;
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(
			program, is_needed(bpf_program__name(program), settings, guard_hook));
	aggregator->program = bpf_object__find_program_by_name(bpf->obj, settings->program);
	if (!aggregator->program)
		return fail(-EOPNOTSUPP, "this build has no program %s", settings->program);

	unwinder_configure(bpf, settings->unwind_memory);
	bpf_map__set_value_size(bpf->maps.tables, aggregator->layout.size);
	if (aggregator->replays)
		bpf_map__set_max_entries(bpf->maps.tables, 1);
	bpf_map__set_max_entries(bpf->maps.source_stats, aggregator->shards);
	bpf_map__set_autocreate(bpf->maps.replay_batch, aggregator->replays);
	if (settings->scope != SCOPE_TREE)
		bpf_map__set_max_entries(bpf->maps.tree, 1);
	if (!guard_hook)
		bpf_map__set_max_entries(bpf->maps.guard_spaces, 1);
	return 0;
}

static int map_array(const struct bpf_map *map, struct mapped *mapped)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (data == MAP_FAILED)
		return fail_errno("cannot map the BPF array %s", bpf_map__name(map));
	*mapped = (struct mapped){ data, size };

	/* No worker may write to the counts. */
	return madvise(data, size, MADV_DONTFORK) < 0 ? fail_errno("cannot protect the tables") : 0;
}

static int ignore_request(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static int connect_maps(struct aggregator *aggregator)
{
	struct brprof_bpf *bpf = aggregator->bpf;
	const uint32_t zero = 0, one = 1;
	int r;

	r = bpf_map_update_elem(bpf_map__fd(bpf->maps.generation_1), &zero, &one, BPF_ANY);
	if (r < 0)
		return fail(r, "cannot number the tables: %s", strerror(-r));

	r = map_array(bpf->maps.tables, &aggregator->tables);
	if (r < 0)
		return r;
	if (aggregator->replays)
		return map_array(bpf->maps.replay_batch, &aggregator->batch);

	aggregator->requests =
		ring_buffer__new(bpf_map__fd(bpf->maps.drain_requests), ignore_request, NULL, NULL);
	if (!aggregator->requests)
		return fail_errno("cannot map the BPF ring buffer");
	return map_array(bpf->maps.source_stats, &aggregator->stats);
}

/* The programs say which types they need only once they are open, so the file starts empty. */
static int open_programs(struct aggregator *aggregator, const struct btf *kernel, int types)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", types);
	struct bpf_object_open_opts options = { .sz = sizeof(options) };

	/* Without the kernel's types, libbpf is left to find that out and to say so. */
	if (types >= 0 && (kernel || aggregator->replays) && access(path, R_OK) == 0)
		options.btf_custom_path = path;

	aggregator->bpf = brprof_bpf__open_opts(&options);
	if (!aggregator->bpf)
		return fail_errno("cannot open the BPF programs");
	if (!options.btf_custom_path)
		return 0;
	return kernel_types_write(types, kernel, bpf_object__btf(aggregator->bpf->obj));
}

static int load(struct aggregator *aggregator, const struct aggregator_settings *settings)
{
	AUTO_CLOSE int types = memfd_create("kernel types", MFD_CLOEXEC);
	CLEANUP(btf__free) struct btf *kernel = NULL;
	int r;

	libbpf_set_print(print_libbpf);
	if (!aggregator->replays)
		kernel = btf__load_vmlinux_btf();

	r = open_programs(aggregator, kernel, types);
	if (r >= 0)
		r = set_constants(aggregator, settings);
	if (r >= 0)
		r = choose_parts(aggregator, settings, kernel);
	if (r < 0)
		return r;

	r = brprof_bpf__load(aggregator->bpf);
	if (r < 0)
		return explain_bpf_failure(r);

	r = brprof_bpf__attach(aggregator->bpf);
	if (r < 0)
		return fail(r, "cannot attach to the kernel's tracepoints: %s", strerror(-r));
	return connect_maps(aggregator);
}

int aggregator_open(const struct aggregator_settings *settings, struct aggregator **result)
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

	r = load(aggregator, settings);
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
	brprof_bpf__destroy(aggregator->bpf);
	free(aggregator);
}

struct bpf_program *aggregator_program(const struct aggregator *aggregator)
{
	return aggregator->program;
}

struct brprof_bpf *aggregator_bpf(const struct aggregator *aggregator)
{
	return aggregator->bpf;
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

static int turn(struct aggregator *aggregator)
{
	struct brprof_bpf *bpf = aggregator->bpf;
	int next = bpf_map__fd(aggregator->generation ? bpf->maps.generation_0
						      : bpf->maps.generation_1);
	const uint32_t zero = 0;
	int r;

	r = bpf_map_update_elem(bpf_map__fd(bpf->maps.current_generation), &zero, &next, BPF_ANY);
	if (r < 0)
		return fail(r, "cannot swap the tables: %s", strerror(-r));
	aggregator->generation = !aggregator->generation;
	return 0;
}

/* Replay runs only when it is called, so its one table is always quiet. */
static uint32_t quiet_generation(const struct aggregator *aggregator)
{
	return aggregator->replays ? 0 : !aggregator->generation;
}

int aggregator_swap(struct aggregator *aggregator, struct quiet_table *quiet)
{
	int r = aggregator->replays ? 0 : turn(aggregator);
	const struct table_head *head = table(aggregator, quiet_generation(aggregator));

	if (r < 0)
		return r;

	*quiet = (struct quiet_table){
		.base = (const uint8_t *)head,
		.records_at = aggregator->layout.records_at,
		.records_end = records_end(aggregator, quiet_generation(aggregator)),
		.unattributed = &head->unattributed,
	};
	return 0;
}

void aggregator_recycle(struct aggregator *aggregator)
{
	uint32_t generation = quiet_generation(aggregator);

	if (table(aggregator, generation)->used)
		memset(table(aggregator, generation), 0, records_end(aggregator, generation));
}

int aggregator_request_fd(const struct aggregator *aggregator)
{
	return bpf_map__fd(aggregator->bpf->maps.drain_requests);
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

void aggregator_arm(struct aggregator *aggregator, bool armed)
{
	aggregator->bpf->bss->probe_armed = armed;
}

int aggregator_add_member(struct aggregator *aggregator, uint32_t pid, enum membership membership)
{
	int r = bpf_map_update_elem(bpf_map__fd(aggregator->bpf->maps.tree), &pid, &membership, 0);

	if (r == -E2BIG)
		return fail(r, "the process tree has more than %d processes", TREE_MAX_PROCESSES);
	return r < 0 ? fail(r, "cannot follow process %u: %s", pid, strerror(-r)) : 0;
}

int aggregator_set_cgroup(struct aggregator *aggregator, int cgroup_fd)
{
	const uint32_t zero = 0;

	return bpf_map_update_elem(bpf_map__fd(aggregator->bpf->maps.scope_cgroup), &zero,
				   &cgroup_fd, BPF_ANY);
}

struct sample *aggregator_batch(struct aggregator *aggregator)
{
	return aggregator->batch.data;
}

int aggregator_replay(struct aggregator *aggregator, uint32_t first, uint32_t end)
{
	uint64_t arguments[] = { first, end - first };
	struct bpf_test_run_opts run = {
		.sz = sizeof(run),
		.ctx_in = arguments,
		.ctx_size_in = sizeof(arguments),
	};
	int r = bpf_prog_test_run_opts(bpf_program__fd(aggregator->program), &run);

	return r < 0 ? fail(r, "cannot run the replay program: %s", strerror(-r)) : (int)run.retval;
}
