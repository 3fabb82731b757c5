/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwinder.h"

#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/process/procfs.h"
#include "lib/unwind/unwind_job.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"

/* Several tables are built at once, so that a large file does not hold up a brief process. */
#define BUILDERS 6
#define MAX_WAITING 512

/*
 * One file system gets only one part in this many of the builders and of the queue, as it may
 * stall. The same goes for one user, who can mount many file systems.
 */
#define SHARES 2

#define OPENING_TIME (2 * SECOND)
#define BUILD_TIME MINUTE

#define IDLE_TIME (10 * MINUTE)
#define SWEEP_INTERVAL MINUTE

/*
 * A file that could not be opened is retried soon, as another process may give access to it. A file
 * that failed otherwise seldom does better the next time.
 */
#define DELAY_UNOPENED (5 * MILLISECOND)
#define LONGEST_DELAY_UNOPENED (2 * SECOND) /* a long run after brief ones needs a table */
#define DELAY_FAILED (5 * SECOND)

struct builder {
	struct unwinder *unwinder;
	struct unwind_job job;
	struct job worker;
};

struct unwinder {
	sd_event *loop;
	const struct programs *programs;
	const struct tracker *tracker;
	struct unwind_store *store;
	struct ring_buffer *requests;
	sd_event_source *input, *sweep;
	struct builder builders[BUILDERS];
	struct unwind_request waiting[MAX_WAITING];
	size_t waiting_count;
	bool warned_of_room;
};

static void give_up(struct unwinder *unwinder, const struct unwind_request *request, int error)
{
	bool warn = error == -ENOSPC && !unwinder->warned_of_room;

	log_line(warn ? LOG_WARNING : LOG_DEBUG,
		 "no unwind table of inode %llu, in process %llu: %s",
		 (unsigned long long)request->file.inode, (unsigned long long)request->pid,
		 error_text(error));
	unwinder->warned_of_room |= warn;
	unwind_store_abandon(unwinder->store, &request->file,
			     error == -ESRCH ? DELAY_UNOPENED : DELAY_FAILED,
			     error == -ESRCH ? LONGEST_DELAY_UNOPENED : UINT64_MAX);
}

static void dispatch(struct unwinder *unwinder);

static int explain_failure(const struct unwind_job *job, int error)
{
	if (error == -ETIMEDOUT)
		return fail(error, "its file %s",
			    job->opened ? "stalled the reader" : "did not open in time");
	if (error == -EPIPE)
		return job->opened ? fail(-EBADMSG, "it crashed the reader")
				   : fail(-ESRCH, "its file cannot be opened");
	return error;
}

static void on_built(void *context, int result, struct buffer *output)
{
	struct builder *builder = context;
	const struct unwind_request *request = &builder->job.request;

	(void)output;
	if (result < 0) {
		give_up(builder->unwinder, request, explain_failure(&builder->job, result));
	} else {
		log_debug("made the unwind table of inode %llu, of %u pages",
			  (unsigned long long)request->file.inode, builder->job.pages);
		unwind_store_publish(builder->unwinder->store, &request->file);
	}
	dispatch(builder->unwinder);
}

static int on_output(void *context, struct cursor *unread)
{
	struct builder *builder = context;

	return unwind_job_receive(&builder->job, builder->unwinder->store, unread);
}

/* Whether the worker has stalled, and was not just waiting for a CPU, as this process may have. */
static bool is_stalled(void *context)
{
	const struct builder *builder = context;
	const struct job *worker = &builder->worker;

	if (monotonic_now() - worker->started_at >= BUILD_TIME)
		return true;
	return !builder->job.opened && !procfs_is_runnable(worker->pid) && !job_is_readable(worker);
}

static void start_builder(struct builder *builder, struct unwind_request *request)
{
	int r;

	builder->job = (struct unwind_job){
		.request = *request,
		.tracked = tracker_current_space(builder->unwinder->tracker, (int32_t)request->pid),
	};
	r = job_start(&builder->worker, unwind_job_run, &builder->job);
	if (r < 0)
		give_up(builder->unwinder, request, r);
	else
		log_debug("making the unwind table of inode %llu",
			  (unsigned long long)request->file.inode);
}

static bool may_stall_together(const struct unwind_request *a, const struct unwind_request *b)
{
	return a->file.device == b->file.device || (a->uid && a->uid == b->uid);
}

static bool may_build(const struct unwinder *unwinder, const struct unwind_request *request)
{
	size_t alike = 0;

	for (size_t i = 0; i < BUILDERS; i++)
		alike += job_is_running(&unwinder->builders[i].worker) &&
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

	for (size_t i = 0; i < BUILDERS; i++)
		while (!job_is_running(&unwinder->builders[i].worker) &&
		       take_next(unwinder, &request))
			start_builder(&unwinder->builders[i], &request);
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
	int r;

	for (size_t i = 0; i < BUILDERS; i++) {
		unwinder->builders[i].unwinder = unwinder;
		unwinder->builders[i].worker = (struct job){
			.what = "the maker of an unwind table",
			.loop = unwinder->loop,
			.timeout = OPENING_TIME,
			.context = &unwinder->builders[i],
			.done = on_built,
			.receive = on_output,
			.is_stalled = is_stalled,
		};
	}

	r = loop_on_input(unwinder->loop, &unwinder->input, requests_fd, on_requests, unwinder);
	if (r < 0)
		return r;
	r = timer_add(unwinder->loop, &unwinder->sweep, on_sweep, unwinder);
	if (r < 0)
		return r;

	timer_set(unwinder->sweep, SWEEP_INTERVAL);
	return 0;
}

int unwinder_open(sd_event *loop, const struct programs *programs, const struct tracker *tracker,
		  struct unwinder **result)
{
	CLEANUP(unwinder_free) struct unwinder *unwinder = NEW(struct unwinder);
	const struct bpf_map *pages = programs_map(programs, "unwind_pages");
	int requests_fd = programs_map_fd(programs, "unwind_requests");
	int r;

	unwinder->loop = loop;
	unwinder->programs = programs;
	unwinder->tracker = tracker;
	unwinder->store = unwind_store_new(programs_map_fd(programs, "unwind_files"),
					   bpf_map__fd(pages), bpf_map__max_entries(pages));
	unwinder->requests = ring_buffer__new(requests_fd, take_request, unwinder, NULL);
	if (!unwinder->requests)
		return fail_errno("cannot map the BPF ring buffer");

	r = join_loop(unwinder, requests_fd);
	if (r < 0)
		return r;

	*result = TAKE(unwinder);
	return 0;
}

void unwinder_update(struct unwinder *unwinder)
{
	struct program_variables variables = programs_variables(unwinder->programs);

	limit_reached_times(LIMIT_UNWIND_QUEUE, __atomic_exchange_n(variables.unwind_requests_full,
								    0, __ATOMIC_RELAXED));
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;

	for (size_t i = 0; i < BUILDERS; i++)
		job_cancel(&unwinder->builders[i].worker);
	sd_event_source_disable_unref(unwinder->input);
	sd_event_source_disable_unref(unwinder->sweep);
	ring_buffer__free(unwinder->requests);
	unwind_store_free(unwinder->store);
	free(unwinder);
}

/* Stores what a worker wrote before BPF had asked for it. */
static void take_early_table(struct unwinder *unwinder, const struct unwind_request *request,
			     const struct buffer *output)
{
	struct builder builder = { .unwinder = unwinder, .job.request = *request };
	struct cursor unread = cursor_over(output->data, output->size);
	int r = unwind_job_receive(&builder.job, unwinder->store, &unread);

	on_built(&builder, r ?: -EPIPE, NULL);
}

/* Has BPF request the table of a file that this process has mapped: only BPF can identify it. */
static void request_own(struct unwinder *unwinder, const struct command_file *file)
{
	const struct unwind_request *early = &file->job.request;
	uint64_t address = early->address;
	struct unwind_request last;

	program_call(programs_program_fd(unwinder->programs, "unwind_foresee"), &address, 1);
	ring_buffer__consume(unwinder->requests);
	if (file->output.size && unwinder->waiting_count) {
		last = unwinder->waiting[unwinder->waiting_count - 1];
		if (last.pid == early->pid && last.address == early->address &&
		    unwind_same_version(&last.file, &early->file)) {
			unwinder->waiting_count--;
			take_early_table(unwinder, &last, &file->output);
		}
	}
	dispatch(unwinder);
}

static bool is_building(const struct unwinder *unwinder)
{
	for (size_t i = 0; i < BUILDERS; i++)
		if (job_is_running(&unwinder->builders[i].worker))
			return true;
	return false;
}

/* Returns false when the time is up. */
static bool run_loop_once(struct unwinder *unwinder, uint64_t deadline)
{
	return monotonic_now() < deadline &&
	       sd_event_run(unwinder->loop, SECOND / MICROSECOND) >= 0;
}

/* Goes backward, so that the files with no early worker, which come last, are requested first. */
void unwinder_prepare(struct unwinder *unwinder, struct command_files *files)
{
	uint64_t deadline = monotonic_now() + BUILD_TIME;

	for (size_t i = files->count; i-- > 0;) {
		while (job_is_running(&files->items[i].worker) && run_loop_once(unwinder, deadline))
			continue;
		request_own(unwinder, &files->items[i]);
	}
	while (is_building(unwinder) && run_loop_once(unwinder, deadline))
		continue;
}
