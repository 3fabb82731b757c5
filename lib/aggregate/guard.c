/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/guard.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/kernel/skeleton.h"
#include "lib/process/procfs.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker_program.h"

#define MAX_WAITING 1024
#define WORKER_POLL (5 * MILLISECOND)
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
	struct brprof_bpf *bpf;
	struct ring_buffer *notices;
	sd_event_source *input, *timer;
	struct guard_notice waiting[MAX_WAITING];
	size_t waiting_count;
	struct guard_notice excluded[GUARD_MAX_NAMED];
	size_t excluded_count;
	pid_t worker;
	uint64_t worker_since;
	uint64_t misses;
};

/* Some kernels load such a program and then cannot attach it, so this does both. */
static bool has_fentry(const struct btf *kernel)
{
	const struct bpf_insn give_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					      { .code = BPF_JMP | BPF_EXIT } };
	int function = btf__find_by_name_kind(kernel, "security_mmap_file", BTF_KIND_FUNC);
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = BPF_TRACE_FENTRY,
					      .attach_btf_id = function };
	AUTO_CLOSE int program =
		function <= 0 ? -1
			      : bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "Dual BSD/GPL",
					      give_zero, LENGTH(give_zero), &options);
	AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);

	return link >= 0;
}

const char *guard_choose_hook(const struct btf *kernel)
{
	return kernel && !getenv("BRPROF_NO_FENTRY") && has_fentry(kernel) ? GUARD_FENTRY_HOOK
									   : GUARD_SYSCALL_HOOK;
}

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

/* Answers each descriptor with a byte, which is an enum verdict. */
static int inspect_mappings(struct cursor input)
{
	AUTO_BUFFER struct buffer verdicts = { 0 };

	while (input.left)
		put_bytes(&verdicts, &(uint8_t){ inspect(take_descriptor(&input)) }, 1);
	return write_all(WORKER_FD, verdicts.data, verdicts.size);
}

WORKER_PROGRAM(inspector, inspect_mappings, WORKER_MEMORY, WORKER_PATIENCE / SECOND);

/* The kernel checks the right to read the file when it is opened, and not later. */
static int open_smaps(uint32_t pid)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);
	AUTO_FREE char *path = process ? xasprintf("%s/smaps", process) : NULL;

	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static int tell_verdict(const struct guard_notice *notice, bool clean)
{
	uint64_t arguments[] = { notice->space, notice->entry.since, clean };
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = arguments,
					 .ctx_size_in = sizeof(arguments) };

	if (bpf_prog_test_run_opts(WORKER_FD, &run) < 0)
		return fail_errno("cannot tell BPF that a process was vetted");
	return 0;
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

/* In a worker, since reading smaps walks a process's page tables and waits for its locks. */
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

/* What is left unvetted here is asked for again by BPF. */
static void tend_worker(struct guard *guard)
{
	if (guard->worker > 0 && waitpid(guard->worker, NULL, WNOHANG) != 0) {
		guard->worker = 0;
	} else if (guard->worker > 0 && monotonic_now() - guard->worker_since > WORKER_PATIENCE) {
		worker_abandon(guard->worker);
		guard->worker = 0;
	}

	if (guard->worker <= 0 && guard->waiting_count) {
		guard->worker =
			worker_start(bpf_program__fd(guard->bpf->progs.guard_verdict), vet, guard);
		guard->worker_since = monotonic_now();
		guard->waiting_count = 0;
	}
	if (guard->worker > 0)
		timer_set(guard->timer, WORKER_POLL + (monotonic_now() - guard->worker_since) / 4);
}

static bool is_still_excluded(const struct guard *guard, const struct guard_notice *process)
{
	struct guard_entry entry;

	return bpf_map_lookup_elem(bpf_map__fd(guard->bpf->maps.guard_spaces), &process->space,
				   &entry) == 0 &&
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
	tend_worker(guard);
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	tend_worker(context);
	return 0;
}

static void count_limits(struct guard *guard)
{
	struct brprof_bpf__bss *counts = guard->bpf->bss;

	limit_reached_times(LIMIT_GUARD_SPACES,
			    __atomic_exchange_n(&counts->guard_spaces_full, 0, __ATOMIC_RELAXED));
	limit_reached_times(LIMIT_GUARD_QUEUE,
			    __atomic_exchange_n(&counts->guard_notices_full, 0, __ATOMIC_RELAXED));
}

/* The kernel skips a program that is already running on that CPU, as after a preemption. */
void guard_audit(struct guard *guard)
{
	const struct guard_notice *unused;
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, guard->bpf->obj) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    startswith(bpf_program__name(program), "guard_") &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			misses += info.recursion_misses;
	}

	if (misses != guard->misses)
		guard->bpf->bss->guard_valid_from = monotonic_now();
	guard->misses = misses;
	guard_excluded(guard, &unused);
	count_limits(guard);
}

DEFINE_CLEANUP(struct guard *, guard_free);

int guard_open(sd_event *loop, struct brprof_bpf *bpf, struct guard **result)
{
	CLEANUP(guard_free) struct guard *guard = NEW(struct guard);
	int fd = bpf_map__fd(bpf->maps.guard_notices);
	int r;

	/* The hooks were attached one by one, so what they saw before now may be a part only. */
	bpf->bss->guard_valid_from = monotonic_now();
	guard->bpf = bpf;
	guard->notices = ring_buffer__new(fd, take_notice, guard, NULL);
	if (!guard->notices)
		return fail_errno("cannot map the device guard's ring buffer");

	r = timer_add(loop, &guard->timer, on_timer, guard);
	if (r >= 0)
		r = sd_event_add_io(loop, &guard->input, fd, EPOLLIN, on_input, guard);
	if (r < 0)
		return r;

	*result = TAKE(guard);
	return 0;
}

void guard_free(struct guard *guard)
{
	if (!guard)
		return;

	if (guard->worker > 0)
		worker_abandon(guard->worker);
	sd_event_source_disable_unref(guard->input);
	sd_event_source_disable_unref(guard->timer);
	ring_buffer__free(guard->notices);
	free(guard);
}
