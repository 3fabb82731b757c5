/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/unwinder.h"

#ifdef __x86_64__
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "lib/collect/aggregator.h"

#include "brprof.skel.h"
#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/collect/privileges.h"
#include "lib/collect/unwind_command.h"
#include "lib/collect/unwind_job.h"

/* More than one, so that a large file does not hold up a process that is about to end. */
#define BUILDERS 3
#define MAX_WAITING 512
#define BUILD_TIME MINUTE

#define IDLE_TIME (10 * MINUTE)
#define SWEEP_INTERVAL MINUTE

/* Another process may offer a file that could not be opened; reading one again seldom helps. */
#define DELAY_UNOPENED (5 * MILLISECOND)
#define LONGEST_DELAY_UNOPENED (2 * SECOND) /* after brief runs, a long one must not wait */
#define DELAY_FAILED (5 * SECOND)

#define MIN_NMI_TIME (20 * MICROSECOND)

struct builder {
	struct unwinder *unwinder;
	struct unwind_job job;
	sd_event_source *input, *deadline;
};

struct unwinder {
	sd_event *loop;
	int foresee_fd;
	struct unwind_store *store;
	struct ring_buffer *requests;
	sd_event_source *input, *sweep;
	struct builder builders[BUILDERS];
	struct unwind_request waiting[MAX_WAITING];
	size_t waiting_count;
	bool warned_of_room;
};

/*
 * The kernel lowers its highest sampling rate when handlers take more than a set share of the time
 * between samples at that rate. Shares of 0 and 100 turn that off.
 */
static uint64_t time_in_nmi(void)
{
	long share = read_integer("/proc/sys/kernel/perf_cpu_time_max_percent", 25);
	long rate = read_integer(MAX_RATE_PATH, 0);

	if (share <= 0 || share >= 100)
		return 0;
	return most(MIN_NMI_TIME, rate > 0 ? SECOND / rate * share / 100 / 2 : 0);
}

void unwinder_configure(struct brprof_bpf *bpf, uint64_t memory, bool in_nmi)
{
	bpf->rodata->unwind_time_limit = in_nmi ? time_in_nmi() : 0;
	bpf_map__set_max_entries(bpf->maps.unwind_pages, most(memory / UNWIND_PAGE_COST, 1));
	bpf_program__set_autoload(bpf->progs.unwind_foresee, memory > 0);
}

static void give_up(struct unwinder *unwinder, const struct unwind_request *request, int error)
{
	bool warn = error == -ENOSPC && !unwinder->warned_of_room;

	log_line(warn ? LOG_WARNING : LOG_DEBUG, "no unwind table for %#llx in process %llu: %s",
		 request->address, request->pid, error_text(error));
	unwinder->warned_of_room |= warn;
	unwind_store_abandon(unwinder->store, &request->file,
			     error == -ESRCH ? DELAY_UNOPENED : DELAY_FAILED,
			     error == -ESRCH ? LONGEST_DELAY_UNOPENED : UINT64_MAX);
}

static void stop_builder(struct builder *builder)
{
	builder->input = sd_event_source_disable_unref(builder->input);
	if (builder->deadline)
		sd_event_source_set_enabled(builder->deadline, SD_EVENT_OFF);
	unwind_job_end(&builder->job);
}

static void dispatch(struct unwinder *unwinder);

static void conclude(struct builder *builder, int result)
{
	const struct unwind_request *request = &builder->job.request;

	if (result < 0) {
		give_up(builder->unwinder, request, result);
	} else {
		log_debug("made the unwind table of inode %llu, of %u pages", request->file.inode,
			  builder->job.pages);
		unwind_store_publish(builder->unwinder->store, &request->file);
	}
	stop_builder(builder);
	dispatch(builder->unwinder);
}

static int on_output(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct builder *builder = context;
	int r = unwind_job_receive(&builder->job, builder->unwinder->store);

	(void)source, (void)fd, (void)events;
	if (r != 0)
		conclude(builder, r);
	return 0;
}

static int on_deadline(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	conclude(context, fail(-ETIMEDOUT, "its file stalled the reader"));
	return 0;
}

static int start_builder(struct builder *builder, const struct unwind_request *request)
{
	int r = unwind_job_start(&builder->job, request);

	if (r < 0)
		return r;

	r = sd_event_add_io(builder->unwinder->loop, &builder->input, builder->job.fd, EPOLLIN,
			    on_output, builder);
	if (r < 0) {
		stop_builder(builder);
		return fail(r, "cannot wait for a worker: %s", strerror(-r));
	}
	timer_set(builder->deadline, BUILD_TIME);
	return 0;
}

/* The newest request goes first, as its process is the likeliest to be still there. */
static void dispatch(struct unwinder *unwinder)
{
	for (struct builder *builder = unwinder->builders; builder < unwinder->builders + BUILDERS;
	     builder++) {
		while (!builder->job.pid && unwinder->waiting_count) {
			const struct unwind_request *request =
				&unwinder->waiting[--unwinder->waiting_count];
			int r = start_builder(builder, request);

			if (r < 0)
				give_up(unwinder, request, r);
		}
	}
}

static int take_request(void *context, void *data, size_t size)
{
	const struct unwind_request *request = data;
	struct unwinder *unwinder = context;

	/* A process outside this pid namespace has no pid here, and its files cannot be reached. */
	if (size != sizeof(*request) || !request->pid)
		return 0;
	limit_reached_times(LIMIT_UNWIND_QUEUE, unwinder->waiting_count == MAX_WAITING);
	if (unwinder->waiting_count < MAX_WAITING &&
	    unwind_store_claim(unwinder->store, &request->file))
		unwinder->waiting[unwinder->waiting_count++] = *request;
	return 0;
}

static void take_requests(struct unwinder *unwinder)
{
	ring_buffer__consume(unwinder->requests);
	dispatch(unwinder);
}

static int on_requests(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	take_requests(context);
	return 0;
}

static int on_sweep(sd_event_source *source, uint64_t time, void *context)
{
	struct unwinder *unwinder = context;

	(void)time;
	unwind_store_expire(unwinder->store, IDLE_TIME);
	timer_set(source, SWEEP_INTERVAL);
	return 0;
}

static int join_loop(struct unwinder *unwinder, int requests_fd)
{
	int r = timer_add(unwinder->loop, &unwinder->sweep, on_sweep, unwinder);

	for (size_t i = 0; i < BUILDERS && r >= 0; i++) {
		struct builder *builder = &unwinder->builders[i];

		builder->unwinder = unwinder;
		r = timer_add(unwinder->loop, &builder->deadline, on_deadline, builder);
	}
	if (r >= 0)
		r = sd_event_add_io(unwinder->loop, &unwinder->input, requests_fd, EPOLLIN,
				    on_requests, unwinder);
	if (r < 0)
		return fail(r, "cannot wait for requests for unwind tables: %s", strerror(-r));

	timer_set(unwinder->sweep, SWEEP_INTERVAL);
	return 0;
}

int unwinder_open(sd_event *loop, struct brprof_bpf *bpf, struct unwinder **result)
{
	CLEANUP(unwinder_free) struct unwinder *unwinder = NEW(struct unwinder);
	int requests_fd = bpf_map__fd(bpf->maps.unwind_requests);
	int r;

	unwinder->loop = loop;
	unwinder->foresee_fd = bpf_program__fd(bpf->progs.unwind_foresee);
	unwinder->store = unwind_store_new(bpf_map__fd(bpf->maps.unwind_files),
					   bpf_map__fd(bpf->maps.unwind_pages),
					   bpf_map__max_entries(bpf->maps.unwind_pages));
	unwinder->requests = ring_buffer__new(requests_fd, take_request, unwinder, NULL);
	if (!unwinder->requests)
		return fail_errno("cannot map the BPF ring buffer");

	r = join_loop(unwinder, requests_fd);
	if (r < 0)
		return r;

	*result = TAKE(unwinder);
	return 0;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;

	for (size_t i = 0; i < BUILDERS; i++) {
		stop_builder(&unwinder->builders[i]);
		sd_event_source_disable_unref(unwinder->builders[i].deadline);
	}
	sd_event_source_disable_unref(unwinder->input);
	sd_event_source_disable_unref(unwinder->sweep);
	ring_buffer__free(unwinder->requests);
	unwind_store_free(unwinder->store);
	free(unwinder);
}

/* Only BPF can say how it identifies a file, so it is shown one that this process has mapped. */
static void request_own(struct unwinder *unwinder, uint64_t address)
{
	struct bpf_test_run_opts run = {
		.sz = sizeof(run),
		.ctx_in = &address,
		.ctx_size_in = sizeof(address),
	};

	bpf_prog_test_run_opts(unwinder->foresee_fd, &run);
	take_requests(unwinder);
}

static void *map_as_code(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

static bool is_building(const struct unwinder *unwinder)
{
	for (size_t i = 0; i < BUILDERS; i++)
		if (unwinder->builders[i].job.pid)
			return true;
	return false;
}

void unwinder_foresee(struct unwinder *unwinder, const char *command)
{
	uint64_t deadline = monotonic_now() + BUILD_TIME;
	AUTO_PATHS struct paths paths = { 0 };
	AUTO_FREE void **mappings = NULL;

	command_list_code(command, &paths);
	mappings = allocate(paths.count, sizeof(*mappings));
	for (size_t i = 0; i < paths.count; i++) {
		mappings[i] = map_as_code(paths.items[i]);
		if (mappings[i] != MAP_FAILED)
			request_own(unwinder, (uintptr_t)mappings[i]);
	}
	request_own(unwinder, getauxval(AT_SYSINFO_EHDR));

	while (is_building(unwinder) && monotonic_now() < deadline)
		if (sd_event_run(unwinder->loop, SECOND / MICROSECOND) < 0)
			break;

	for (size_t i = 0; i < paths.count; i++)
		if (mappings[i] != MAP_FAILED)
			munmap(mappings[i], 1);
}
#else
void unwinder_configure(struct brprof_bpf *bpf, uint64_t memory, bool in_nmi)
{
	(void)bpf, (void)memory, (void)in_nmi;
}

int unwinder_open(sd_event *loop, struct brprof_bpf *bpf, struct unwinder **result)
{
	(void)loop, (void)bpf;
	*result = NULL;
	return 0;
}

void unwinder_free(struct unwinder *unwinder)
{
	(void)unwinder;
}

void unwinder_foresee(struct unwinder *unwinder, const char *command)
{
	(void)unwinder, (void)command;
}
#endif
