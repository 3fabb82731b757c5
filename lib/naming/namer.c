/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/namer.h"

#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/naming/failed_files.h"
#include "lib/naming/members.h"
#include "lib/naming/name_job.h"
#include "lib/process/procfs.h"
#include "lib/worker/job.h"

/* The queue has room for the drains that arrive during a few stalls. */
#define MAX_BACKLOG 64
#define STALL_TIME (5 * SECOND)
#define REPORT_LIMIT (64 * MIB)

struct waiting {
	struct profile *profile;
	uint64_t recorded_at;
	struct offsets *offsets; /* indexed by binary, like `progress` */
	enum progress *progress;
	enum jit_scope scope;
	bool has_copies; /* until copies are checked, any of them may be a JIT's code */
};

struct namer {
	named_callback *named;
	void *context;
	struct waiting queue[MAX_BACKLOG];
	size_t backlog;
	struct dict failed_files;
	struct dict cache;
	struct symbol_tables *tables;
	struct jit *jit;
	enum jit_scope scope; /* for the profiles that are submitted now */

	/* The worker reads those binaries of queue[0] that `job` lists. */
	struct name_job job;
	struct job worker;
};

static void advance(struct namer *namer);
static void give_up_first(struct namer *namer);

static void blame(struct namer *namer, uint32_t number, bool stalled)
{
	struct waiting *first = &namer->queue[0];
	const struct binary *binary = dict_row(&first->profile->binaries, number);
	AUTO_FREE char *path = text_printable(binary->path);

	log_warning("cannot read %s: it %s the reader, and goes without names", path,
		    stalled ? "stalled" : "crashed");
	failed_files_add(&namer->failed_files, binary, stalled);
	first->profile->window.losses[LOSS_UNREAD_BINARIES]++;
	first->progress[number] = PROGRESS_DONE;
}

/* Takes what the worker reported, and blames the first binary that it did not get past. */
static void on_worker_done(void *context, int result, struct buffer *report)
{
	struct namer *namer = context;
	size_t reached = name_job_apply(&namer->job, report);

	if (reached == READER_NOT_STARTED) {
		log_warning("functions go without names: their reader did not start");
		give_up_first(namer);
	} else if (reached < namer->job.count) {
		blame(namer, namer->job.binaries[reached], result == -ETIMEDOUT);
	}
	advance(namer);
}

/* Output shows that the worker is making progress. The report is parsed only at its end. */
static int on_report(void *context, struct cursor *unread)
{
	struct namer *namer = context;

	job_extend(&namer->worker);
	return unread->left > REPORT_LIMIT ? -EFBIG : 0;
}

/* Whether the worker is waiting for a CPU. On a busy machine that is no fault of the file. */
static bool is_starved(pid_t worker)
{
	clockid_t clock;

	return procfs_is_runnable(worker) && clock_getcpuclockid(worker, &clock) == 0 &&
	       clock_now(clock) < STALL_TIME;
}

/* Whether the worker has stalled. Unread output means that this process was held up instead. */
static bool is_stalled(void *context)
{
	const struct namer *namer = context;

	return !is_starved(namer->worker.pid) && !job_is_readable(&namer->worker);
}

static bool needs_reading(const struct namer *namer, uint32_t number)
{
	const struct waiting *first = &namer->queue[0];
	const struct binary *binary = dict_row(&first->profile->binaries, number);

	return first->progress[number] != PROGRESS_DONE &&
	       (*binary->path == '/' || streq(binary->path, VDSO_PATH) ||
		streq(binary->path, JIT_PATH)) &&
	       !failed_files_has(&namer->failed_files, binary) &&
	       !name_cache_answers(&namer->cache, binary, &first->offsets[number]);
}

/* Names the first profile's binaries from their tables. Returns false if one is still awaited. */
static bool use_tables(struct namer *namer)
{
	struct waiting *first = &namer->queue[0];
	bool complete = true;

	FOR_EACH(const struct binary, binary, &first->profile->binaries) {
		uint32_t number = dict_number(&first->profile->binaries, binary);
		const struct offsets *offsets = &first->offsets[number];
		AUTO_FILE_NAMES struct file_names names = { 0 };

		if (first->progress[number] == PROGRESS_DONE ||
		    name_cache_answers(&namer->cache, binary, offsets))
			continue;
		if (symbol_tables_look_up(namer->tables, binary, offsets, &names)) {
			names.unfinished = false;
			name_cache_learn(&namer->cache, binary, offsets, &names, 0);
			first->progress[number] = PROGRESS_DONE;
		} else if (symbol_tables_awaited(namer->tables, binary)) {
			complete = false;
		}
	}
	return complete;
}

static bool plan_job(struct namer *namer)
{
	const struct waiting *first = &namer->queue[0];
	struct name_job *job = &namer->job;

	*job = (struct name_job){
		.profile = first->profile,
		.offsets = first->offsets,
		.progress = first->progress,
		.cache = &namer->cache,
		.jit = namer->jit,
		.recorded_at = first->recorded_at,
		.started_at = monotonic_now(),
	};
	for (uint32_t i = 0; i < job->profile->binaries.count && job->count < NAME_JOB_BINARIES;
	     i++)
		if (needs_reading(namer, i))
			job->binaries[job->count++] = i;
	return job->count > 0;
}

/* Makes a mapping anonymous again if it was a suspected copy of a file, and that is not confirmed.
 */
static void detach_unread(const struct profile *profile, struct process *process)
{
	bool changed = false;

	FOR_EACH(struct mapping_key, mapping, &process->mappings) {
		const struct binary *binary =
			mapping->binary == NO_ROW ? NULL
						  : dict_row(&profile->binaries, mapping->binary);

		if (!binary || binary->fingerprint ||
		    !(streq(binary->path, JIT_PATH) || binary->origin.copied))
			continue;
		mapping->binary = NO_ROW;
		mapping->offset = 0;
		changed = true;
	}
	if (changed)
		dict_reindex(&process->mappings);
}

static void apply_names(struct namer *namer, const struct waiting *waiting, bool to_copies_only)
{
	struct profile *profile = waiting->profile;

	FOR_EACH(struct binary, binary, &profile->binaries) {
		const struct offsets *offsets =
			&waiting->offsets[dict_number(&profile->binaries, binary)];

		if (streq(binary->path, JIT_PATH) && !binary->fingerprint)
			jit_do_without(
				&(struct jit_binary){ namer->jit, profile, binary, offsets });
		else if (binary->origin.copied || !to_copies_only)
			name_cache_apply(&namer->cache, binary, offsets);
	}
	FOR_EACH(struct process, process, &profile->processes)
		detach_unread(profile, process);
}

/* Anonymous code that proved to be no copy of a file may still be in a JIT's map. */
static void finish_copies(struct namer *namer, struct waiting *waiting)
{
	struct profile *profile = waiting->profile;
	uint32_t settled = profile->binaries.count;

	apply_names(namer, waiting, true);
	jit_attach(namer->jit, profile, waiting->scope);
	offsets_free(waiting->offsets);
	free(waiting->progress);

	waiting->has_copies = false;
	waiting->offsets = profile_offsets(profile);
	waiting->progress = allocate(profile->binaries.count, sizeof(enum progress));
	for (uint32_t i = 0; i < settled; i++)
		waiting->progress[i] = PROGRESS_DONE;
}

/* Hands over the oldest profile. Its origins are cleared, so equal binaries now compare equal. */
static void deliver_first(struct namer *namer)
{
	struct waiting first = namer->queue[0];

	memmove(namer->queue, namer->queue + 1, --namer->backlog * sizeof(first));
	apply_names(namer, &first, false);
	members_split(first.profile, &namer->cache);
	FOR_EACH(struct binary, binary, &first.profile->binaries)
		binary->origin = (struct origin){ 0 };
	name_cache_trim(&namer->cache);
	jit_finish(namer->jit, first.profile);
	if (!namer->backlog)
		symbol_tables_expire(namer->tables);
	offsets_free(first.offsets);
	free(first.progress);
	namer->named(first.profile, namer->context);
}

static void give_up_first(struct namer *namer)
{
	if (job_is_running(&namer->worker))
		name_job_apply(&namer->job, &namer->worker.output);
	job_cancel(&namer->worker);
	use_tables(namer);
	if (plan_job(namer))
		namer->queue[0].profile->window.losses[LOSS_UNREAD_BINARIES] += namer->job.count;
	deliver_first(namer);
}

static void advance(struct namer *namer)
{
	while (namer->backlog && !job_is_running(&namer->worker)) {
		int r;

		if (!use_tables(namer))
			return;
		if (!plan_job(namer)) {
			if (namer->queue[0].has_copies)
				finish_copies(namer, &namer->queue[0]);
			else
				deliver_first(namer);
			continue;
		}
		r = job_start(&namer->worker, name_job_run, &namer->job);
		if (r < 0) {
			log_warning("functions go without names: %s", error_text(r));
			give_up_first(namer);
		}
	}
}

static void on_table_settled(void *context)
{
	advance(context);
}

int namer_new(sd_event *loop, named_callback *named, void *context, struct namer **result)
{
	CLEANUP(namer_free) struct namer *namer = NEW(struct namer);
	int r;

	namer->named = named;
	namer->context = context;
	namer->failed_files = DICT_OF(struct failed_file);
	namer->cache = DICT_OF(struct known_file);
	namer->jit = jit_new();
	namer->worker = (struct job){
		.what = "the reader of names",
		.loop = loop,
		.timeout = STALL_TIME,
		.context = namer,
		.done = on_worker_done,
		.receive = on_report,
		.is_stalled = is_stalled,
	};

	r = symbol_tables_new(loop, on_table_settled, namer, &namer->tables);
	if (r < 0)
		return r;

	*result = TAKE(namer);
	return 0;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;

	job_cancel(&namer->worker);
	for (size_t i = 0; i < namer->backlog; i++) {
		profile_free(namer->queue[i].profile);
		offsets_free(namer->queue[i].offsets);
		free(namer->queue[i].progress);
	}
	symbol_tables_free(namer->tables);
	jit_free(namer->jit);
	dict_clear(&namer->failed_files);
	name_cache_clear(&namer->cache);
	free(namer);
}

void namer_submit(struct namer *namer, struct profile *profile, uint64_t recorded_at)
{
	bool has_copies = false;

	FOR_EACH(const struct binary, binary, &profile->binaries)
		has_copies |= binary->origin.copied;

	if (namer->backlog == MAX_BACKLOG) {
		limit_reached(LIMIT_NAMING_QUEUE);
		give_up_first(namer);
	}

	if (recorded_at == LOCATE_LIVE && !has_copies)
		jit_attach(namer->jit, profile, namer->scope);
	namer->queue[namer->backlog++] = (struct waiting){
		.profile = profile,
		.recorded_at = recorded_at,
		.offsets = profile_offsets(profile),
		.progress = allocate(profile->binaries.count, sizeof(enum progress)),
		.scope = namer->scope,
		.has_copies = has_copies,
	};
	advance(namer);
}

void namer_set_scope(struct namer *namer, enum jit_scope scope)
{
	namer->scope = scope;
}

struct symbol_tables *namer_tables(const struct namer *namer)
{
	return namer->tables;
}

void namer_charge(struct namer *namer, uint64_t *cpu_time)
{
	namer->worker.cpu_time = cpu_time;
}

size_t namer_backlog(const struct namer *namer)
{
	return namer->backlog;
}

void namer_finish(struct namer *namer, uint64_t patience)
{
	uint64_t deadline = monotonic_now() + patience;

	while (namer->backlog) {
		if (monotonic_now() >= deadline)
			give_up_first(namer);
		else if (job_is_running(&namer->worker))
			job_wait(&namer->worker, deadline);
		else
			symbol_tables_poll(namer->tables);
	}
}
