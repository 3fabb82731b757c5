/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwinder.h"

#ifdef __x86_64__
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/kernel/skeleton.h"
#include "lib/process/procfs.h"
#include "lib/unwind/unwind_budget.h"
#include "lib/unwind/unwind_command.h"
#include "lib/unwind/unwind_job.h"
#include "lib/worker/loop.h"

/* More than one, so that a large file does not hold up a process that is about to end. */
#define BUILDERS 6
#define MAX_WAITING 512

/* One file system gets only this part of both, as it may stall; so does one user, who can mount
 * many. */
#define SHARES 2

#define OPENING_TIME (2 * SECOND)
#define BUILD_TIME MINUTE

#define IDLE_TIME (10 * MINUTE)
#define SWEEP_INTERVAL MINUTE

/* Another process may offer a file that could not be opened; reading one again seldom helps. */
#define DELAY_UNOPENED (5 * MILLISECOND)
#define LONGEST_DELAY_UNOPENED (2 * SECOND) /* after brief runs, a long one must not wait */
#define DELAY_FAILED (5 * SECOND)

struct builder {
	struct unwinder *unwinder;
	struct unwind_job job;
	uint64_t started_at;
	sd_event_source *input, *deadline;
};

struct unwinder {
	sd_event *loop;
	struct brprof_bpf *bpf;
	struct unwind_store *store;
	struct ring_buffer *requests;
	sd_event_source *input, *sweep;
	struct builder builders[BUILDERS];
	struct unwind_request waiting[MAX_WAITING];
	size_t waiting_count;
	bool warned_of_room;
	bool warned_of_time;
};

void unwinder_configure(struct brprof_bpf *bpf, uint64_t memory)
{
	bpf_map__set_max_entries(bpf->maps.unwind_pages, max(memory / UNWIND_PAGE_COST, 1));
	bpf_program__set_autoload(bpf->progs.unwind_foresee, memory > 0);
}

static void give_up(struct unwinder *unwinder, const struct unwind_request *request, int error)
{
	bool warn = error == -ENOSPC && !unwinder->warned_of_room;

	log_line(warn ? LOG_WARNING : LOG_DEBUG,
		 "no unwind table of inode %llu, in process %llu: %s", request->file.inode,
		 request->pid, error_text(error));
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

static bool has_output(const struct builder *builder)
{
	return poll(&(struct pollfd){ builder->job.fd, POLLIN, 0 }, 1, 0) > 0;
}

/* On a busy machine, it may be the CPU that the worker or this process has been waiting for. */
static int on_deadline(sd_event_source *source, uint64_t time, void *context)
{
	struct builder *builder = context;

	(void)time;
	if (monotonic_now() - builder->started_at >= BUILD_TIME)
		conclude(builder, fail(-ETIMEDOUT, "its file stalled the reader"));
	else if (builder->job.opened || procfs_is_runnable(builder->job.pid) || has_output(builder))
		timer_set(source, OPENING_TIME);
	else
		conclude(builder, fail(-ETIMEDOUT, "its file did not open in time"));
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
	log_debug("making the unwind table of inode %llu", request->file.inode);
	builder->started_at = monotonic_now();
	timer_set(builder->deadline, OPENING_TIME);
	return 0;
}

static bool may_stall_together(const struct unwind_request *a, const struct unwind_request *b)
{
	return a->file.device == b->file.device || (a->uid && a->uid == b->uid);
}

static bool may_build(const struct unwinder *unwinder, const struct unwind_request *request)
{
	size_t alike = 0;

	for (size_t i = 0; i < BUILDERS; i++)
		alike += unwinder->builders[i].job.pid &&
			 may_stall_together(&unwinder->builders[i].job.request, request);
	return alike < BUILDERS / SHARES;
}

static bool may_wait(const struct unwinder *unwinder, const struct unwind_request *request)
{
	size_t alike = 0;

	for (size_t i = 0; i < unwinder->waiting_count; i++)
		alike += may_stall_together(&unwinder->waiting[i], request);
	return alike < MAX_WAITING / SHARES && unwinder->waiting_count < MAX_WAITING;
}

/* The newest request goes first, as its process is the likeliest to be still there. */
static bool take_next(struct unwinder *unwinder, struct unwind_request *request)
{
	for (size_t i = unwinder->waiting_count; i-- > 0;) {
		if (!may_build(unwinder, &unwinder->waiting[i]))
			continue;
		*request = unwinder->waiting[i];
		memmove(&unwinder->waiting[i], &unwinder->waiting[i + 1],
			(--unwinder->waiting_count - i) * sizeof(*request));
		return true;
	}
	return false;
}

static void dispatch(struct unwinder *unwinder)
{
	struct unwind_request request;

	for (size_t i = 0; i < BUILDERS; i++) {
		while (!unwinder->builders[i].job.pid && take_next(unwinder, &request)) {
			int r = start_builder(&unwinder->builders[i], &request);

			if (r < 0)
				give_up(unwinder, &request, r);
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
	if (!may_wait(unwinder, request))
		limit_reached(LIMIT_UNWIND_QUEUE);
	else if (unwind_store_claim(unwinder->store, &request->file))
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
	unwinder->bpf = bpf;
	unwinder->store = unwind_store_new(bpf_map__fd(bpf->maps.unwind_files),
					   bpf_map__fd(bpf->maps.unwind_pages),
					   bpf_map__max_entries(bpf->maps.unwind_pages));
	unwinder->requests = ring_buffer__new(requests_fd, take_request, unwinder, NULL);
	if (!unwinder->requests)
		return fail_errno("cannot map the BPF ring buffer");

	r = join_loop(unwinder, requests_fd);
	if (r < 0)
		return r;

	unwinder_tend(unwinder);
	*result = TAKE(unwinder);
	return 0;
}

void unwinder_tend(struct unwinder *unwinder)
{
	struct brprof_bpf *bpf = unwinder->bpf;

	limit_reached_times(LIMIT_UNWIND_QUEUE, __atomic_exchange_n(&bpf->bss->unwind_requests_full,
								    0, __ATOMIC_RELAXED));
	if (!bpf->rodata->source.in_nmi)
		return;

	nmi_budget_update(&bpf->bss->nmi_budget);
	if (bpf->bss->nmi_budget_ran_out && !unwinder->warned_of_time) {
		log_warning(
			"some stacks are cut, as the kernel allows a sample %.1f us on average; "
			"for more time, lower kernel.perf_event_max_sample_rate or raise "
			"kernel.perf_cpu_time_max_percent",
			(double)bpf->bss->nmi_budget.allowance / MICROSECOND);
		unwinder->warned_of_time = true;
	}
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

	bpf_prog_test_run_opts(bpf_program__fd(unwinder->bpf->progs.unwind_foresee), &run);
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
void unwinder_configure(struct brprof_bpf *bpf, uint64_t memory)
{
	(void)bpf, (void)memory;
}

void unwinder_tend(struct unwinder *unwinder)
{
	(void)unwinder;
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
