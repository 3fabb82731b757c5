/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/device_guard.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/process/procfs.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker_program.h"

#define MAX_WAITING 1024
#define WORKER_PATIENCE (30 * SECOND)
#define WORKER_MEMORY (64 * MIB)

/* The worker holds a descriptor for each process of a batch. */
#define BATCH 256

enum verdict {
	VERDICT_DEVICE,
	VERDICT_CLEAN,
	VERDICT_UNREAD,
};

struct guard {
	const struct programs *programs;
	struct program_variables variables;
	struct ring_buffer *notices;
	sd_event_source *input;
	struct guard_notice waiting[MAX_WAITING];
	size_t waiting_count;
	struct guard_notice excluded[GUARD_MAX_NAMED];
	size_t excluded_count;
	struct job job;
	uint64_t misses;
};

/* The kernel's own pages and rings have the flags of a device, and are plain memory. */
static bool is_harmless(const char *mapping)
{
	static const char *const names[] = { "[v",
					     "[uprobes]",
					     "anon_inode:[io_uring]",
					     "anon_inode:[perf_event]",
					     "anon_inode:bpf-map",
					     "socket:[",
					     "/[aio]" };

	for (int field = 0; field < 5; field++) {
		mapping += strcspn(mapping, " ");
		mapping += strspn(mapping, " ");
	}
	for (size_t i = 0; i < LENGTH(names); i++)
		if (startswith(mapping, names[i]))
			return true;
	return false;
}

static bool smaps_are_clean(FILE *smaps)
{
	AUTO_FREE char *line = NULL;
	bool harmless = false;
	size_t room = 0;

	while (getline(&line, &room, smaps) > 0) {
		if (!isupper((unsigned char)*line))
			harmless = is_harmless(line);
		else if (startswith(line, "VmFlags:") && !harmless &&
			 (strstr(line, " io ") || strstr(line, " pf ") || strstr(line, " mm ")))
			return false;
	}
	return true;
}

static enum verdict inspect(int fd)
{
	AUTO_FCLOSE FILE *smaps = fd < 0 ? NULL : fdopen(fd, "r");
	bool clean = smaps && smaps_are_clean(smaps);

	if (!smaps || ferror(smaps) || ftell(smaps) <= 0)
		return VERDICT_UNREAD;
	return clean ? VERDICT_CLEAN : VERDICT_DEVICE;
}

/* The worker program: writes one byte, an enum verdict, for each descriptor in its input. */
static int inspect_mappings(struct cursor input)
{
	AUTO_BUFFER struct buffer verdicts = { 0 };

	while (input.left)
		put_bytes(&verdicts, &(uint8_t){ inspect(take_descriptor(&input)) }, 1);
	return write_all(WORKER_FD, verdicts.data, verdicts.size);
}

WORKER_PROGRAM(inspector, inspect_mappings, WORKER_MEMORY, WORKER_PATIENCE / SECOND);

/* The kernel checks the right to read smaps only at the open, so a sealed worker can read on. */
static int open_smaps(uint32_t pid)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);
	AUTO_FREE char *path = process ? xasprintf("%s/smaps", process) : NULL;

	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static int tell_verdict(const struct guard_notice *notice, bool clean)
{
	uint64_t arguments[] = { notice->space, notice->entry.since, clean };
	int r = program_call(WORKER_FD, arguments, LENGTH(arguments));

	return r < 0 ? fail(r, "cannot tell BPF that a process was vetted: %s", strerror(-r)) : 0;
}

static int vet_batch(const struct guard_notice *notices, size_t count)
{
	AUTO_BUFFER struct buffer input = { 0 }, verdicts = { 0 };
	int r;

	for (size_t i = 0; i < count; i++)
		put_descriptor(&input, open_smaps(notices[i].entry.pid));
	r = worker_program_run(&inspector, &input, &verdicts, BATCH + 1);
	close_range(WORKER_FD + 1, ~0U, 0);
	if (r < 0)
		return r;

	for (size_t i = 0; i < min(count, verdicts.size); i++) {
		if (verdicts.data[i] == VERDICT_UNREAD)
			continue;
		r = tell_verdict(&notices[i], verdicts.data[i] == VERDICT_CLEAN);
		if (r < 0)
			return r;
	}
	return 0;
}

/* This runs in a worker, since reading smaps walks page tables and waits for a process's locks. */
static int vet(void *context)
{
	const struct guard *guard = context;

	for (size_t i = 0; i < guard->waiting_count; i += BATCH) {
		int r = vet_batch(&guard->waiting[i], min(guard->waiting_count - i, BATCH));

		if (r < 0)
			return r;
	}
	return 0;
}

/* A worker's failure needs no handling: BPF asks again about each process that stays unvetted. */
static void vet_waiting(struct guard *guard)
{
	if (job_is_running(&guard->job) || !guard->waiting_count)
		return;

	job_start_on(&guard->job, programs_program_fd(guard->programs, "guard_verdict"), vet,
		     guard);
	guard->waiting_count = 0;
}

static void on_vetted(void *guard, int result, struct buffer *output)
{
	(void)result, (void)output;
	vet_waiting(guard);
}

static bool is_still_excluded(const struct guard *guard, const struct guard_notice *process)
{
	struct guard_entry entry;

	return bpf_map_lookup_elem(programs_map_fd(guard->programs, "guard_spaces"),
				   &process->space, &entry) == 0 &&
	       entry.state == GUARD_DEVICE &&
	       (kill((pid_t)process->entry.pid, 0) == 0 || errno != ESRCH);
}

size_t guard_excluded(struct guard *guard, const struct guard_notice **processes)
{
	size_t kept = 0;

	for (size_t i = 0; i < guard->excluded_count; i++)
		if (is_still_excluded(guard, &guard->excluded[i]))
			guard->excluded[kept++] = guard->excluded[i];
	*processes = guard->excluded;
	return guard->excluded_count = kept;
}

static void exclude(struct guard *guard, const struct guard_notice *notice)
{
	size_t at = 0;

	while (at < guard->excluded_count && guard->excluded[at].entry.pid != notice->entry.pid)
		at++;
	limit_reached_times(LIMIT_GUARD_NAMES, at == GUARD_MAX_NAMED);
	if (at == GUARD_MAX_NAMED || !notice->entry.pid)
		return;

	guard->excluded[at] = *notice;
	guard->excluded[at].comm[COMM_SIZE - 1] = '\0';
	guard->excluded_count = max(guard->excluded_count, at + 1);
}

static int take_notice(void *context, void *data, size_t size)
{
	const struct guard_notice *notice = data;
	struct guard *guard = context;

	(void)size;
	if (notice->entry.state == GUARD_DEVICE)
		exclude(guard, notice);
	else if (guard->waiting_count < MAX_WAITING)
		guard->waiting[guard->waiting_count++] = *notice;
	else
		limit_reached(LIMIT_GUARD_QUEUE);
	return 0;
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct guard *guard = context;

	(void)source, (void)fd, (void)events;
	ring_buffer__consume(guard->notices);
	vet_waiting(guard);
	return 0;
}

void guard_audit(struct guard *guard)
{
	const struct program_variables *variables = &guard->variables;
	uint64_t misses = programs_guard_misses(guard->programs);
	const struct guard_notice *unused;

	if (misses != guard->misses)
		*variables->guard_valid_from = monotonic_now();
	guard->misses = misses;
	guard_excluded(guard, &unused);
	limit_reached_times(LIMIT_GUARD_SPACES,
			    __atomic_exchange_n(variables->guard_spaces_full, 0, __ATOMIC_RELAXED));
	limit_reached_times(LIMIT_GUARD_QUEUE, __atomic_exchange_n(variables->guard_notices_full, 0,
								   __ATOMIC_RELAXED));
}

DEFINE_CLEANUP(struct guard *, guard_free);

int guard_open(sd_event *loop, const struct programs *programs, struct guard **result)
{
	CLEANUP(guard_free) struct guard *guard = NEW(struct guard);
	int fd = programs_map_fd(programs, "guard_notices");
	int r;

	guard->programs = programs;
	guard->variables = programs_variables(programs);
	guard->job = (struct job){
		.what = "vetting processes",
		.loop = loop,
		.timeout = WORKER_PATIENCE,
		.context = guard,
		.done = on_vetted,
	};

	/* The hooks were attached one by one, so what they saw before now may be incomplete. */
	*guard->variables.guard_valid_from = monotonic_now();
	guard->notices = ring_buffer__new(fd, take_notice, guard, NULL);
	if (!guard->notices)
		return fail_errno("cannot map the device guard's ring buffer");

	r = loop_on_input(loop, &guard->input, fd, on_input, guard);
	if (r < 0)
		return r;

	*result = TAKE(guard);
	return 0;
}

void guard_free(struct guard *guard)
{
	if (!guard)
		return;

	job_cancel(&guard->job);
	sd_event_source_disable_unref(guard->input);
	ring_buffer__free(guard->notices);
	free(guard);
}
