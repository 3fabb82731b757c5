/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/worker/worker.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/base/files.h"
#include "lib/base/log.h"

/* Workers that were killed and have not been reaped yet. */
static struct killed_worker {
	pid_t pid;
	uint64_t *cpu_time;
} * killed;
static size_t killed_count;

static uint64_t time_in(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * MICROSECOND;
}

static pid_t reap(pid_t pid, int flags, int *status, uint64_t *cpu_time)
{
	struct rusage usage = { 0 };
	pid_t reaped = wait4(pid, status, flags, &usage);

	if (reaped > 0 && cpu_time)
		*cpu_time += time_in(&usage);
	return reaped;
}

static void reap_killed(void)
{
	for (size_t i = killed_count; i-- > 0;)
		if (reap(killed[i].pid, WNOHANG, NULL, killed[i].cpu_time) != 0)
			killed[i] = killed[--killed_count];
}

void worker_kill(pid_t pid, uint64_t *cpu_time)
{
	kill(pid, SIGKILL);
	*APPEND(killed, killed_count) = (struct killed_worker){ pid, cpu_time };
	reap_killed();
}

int worker_reap(pid_t pid, uint64_t *cpu_time)
{
	int status = -1;

	reap(pid, 0, &status, cpu_time);
	return status;
}

static uint64_t time_used(int who)
{
	struct rusage usage = { 0 };

	getrusage(who, &usage);
	return time_in(&usage);
}

uint64_t cpu_time_with_workers(void)
{
	reap_killed();
	return time_used(RUSAGE_SELF) + time_used(RUSAGE_CHILDREN);
}

/* If the service's memory runs out, the kernel should kill a worker and not its parent. */
static void volunteer_for_oom_killer(void)
{
	AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		write_all(fd, "1000", strlen("1000"));
}

/*
 * Whoever can write to the pages of a BPF map can switch exclusions off. libbpf does not say where
 * it maps ring buffers, and another thread may be loading programs at the fork, so the child looks
 * for itself.
 */
static void unmap_bpf_maps(void)
{
	AUTO_FREE char *maps = read_text("/proc/self/maps");

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		uintptr_t start, end;

		if (!strstr(line, " anon_inode:bpf-map"))
			continue;
		start = strtoull(line, &line, 16);
		end = strtoull(line + 1, NULL, 16);
		munmap((void *)start, end - start);
	}
}

int worker_pipe(int *reader, int *writer)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno("cannot make a pipe");

	*reader = ends[0];
	*writer = ends[1];
	return 0;
}

pid_t worker_fork(int fd)
{
	pid_t parent = getpid(), pid;

	/* This process may have inherited SIG_IGN, with which the kernel discards exit statuses. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid != 0)
		return pid < 0 ? fail_errno("cannot start a worker") : pid;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    dup2(fd, WORKER_FD) < 0 || fcntl(WORKER_FD, F_SETFD, 0) < 0)
		_exit(EXIT_FAILURE);
	return 0;
}

void worker_exit(int result)
{
	if (result < 0 && result != -EPIPE)
		log_failure(result);
	_exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

pid_t worker_start(int fd, int (*work)(void *context), void *context)
{
	pid_t pid;

	reap_killed();
	pid = worker_fork(fd);
	if (pid != 0)
		return pid;

	if (close_range(WORKER_FD + 1, ~0U, 0) < 0)
		_exit(EXIT_FAILURE);
	unmap_bpf_maps();
	log_to_stderr();
	prctl(PR_SET_NAME, WORKER_NAME);
	volunteer_for_oom_killer();
	worker_exit(work(context));
}
