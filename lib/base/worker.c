/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/worker.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"

#define NOBODY 65534

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_PPC64LE
#endif

/* All that a sealed worker may do: compute, and use the descriptors that it has. */
static const int sealed_calls[] = {
	SYS_read,
	SYS_pread64,
	SYS_write,
	SYS_pwrite64,
	SYS_writev,
	SYS_lseek,
	SYS_close,
	SYS_fstat,
	SYS_newfstatat,
	SYS_fcntl,
	SYS_recvmsg,
	SYS_recvfrom,
	SYS_sendmsg,
	SYS_sendto,
	SYS_mmap,
	SYS_munmap,
	SYS_mremap,
	SYS_mprotect,
	SYS_madvise,
	SYS_brk,
	SYS_futex,
	SYS_getrandom,
	SYS_sysinfo,
	SYS_getpid,
	SYS_gettid,
	SYS_clock_gettime,
	SYS_clock_nanosleep,
	SYS_rt_sigaction,
	SYS_rt_sigprocmask,
	SYS_rt_sigreturn,
	SYS_sigaltstack,
	SYS_restart_syscall,
	SYS_exit,
	SYS_exit_group,
};

static pid_t *abandoned;
static size_t abandoned_count;

static void reap_abandoned(void)
{
	for (size_t i = abandoned_count; i-- > 0;)
		if (waitpid(abandoned[i], NULL, WNOHANG) != 0)
			abandoned[i] = abandoned[--abandoned_count];
}

void worker_abandon(pid_t pid)
{
	kill(pid, SIGKILL);
	*APPEND(abandoned, abandoned_count) = pid;
	reap_abandoned();
}

static uint64_t time_in(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * MICROSECOND;
}

int worker_reap(pid_t pid, uint64_t *cpu_time)
{
	struct rusage usage = { 0 };
	int status = -1;

	wait4(pid, &status, 0, &usage);
	*cpu_time += time_in(&usage);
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
	reap_abandoned();
	return time_used(RUSAGE_SELF) + time_used(RUSAGE_CHILDREN);
}

/* If the service's memory runs out, the kernel should end a worker and not its parent. */
static void volunteer_for_oom_killer(void)
{
	AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		write_all(fd, "1000", strlen("1000"));
}

pid_t worker_start(int fd, int (*work)(void *context), void *context)
{
	pid_t parent = getpid(), pid;
	int r;

	reap_abandoned();
	pid = fork();
	if (pid != 0)
		return pid < 0 ? fail_errno("cannot start a worker") : pid;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    dup2(fd, WORKER_FD) < 0 || close_range(WORKER_FD + 1, ~0U, 0) < 0)
		_exit(EXIT_FAILURE);
	log_to_stderr();
	prctl(PR_SET_NAME, "brprof-worker");
	volunteer_for_oom_killer();
	r = work(context);
	if (r < 0 && r != -EPIPE)
		log_failure(r);
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

pid_t worker_start_reporting(int (*work)(void *context), void *context, int *reports)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno("cannot make a pipe");

	pid = worker_start(ends[1], work, context);
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		*reports = ends[0];
	return pid;
}

bool worker_wait(int reports, uint64_t deadline)
{
	for (uint64_t now; (now = monotonic_now()) < deadline;)
		if (poll(&(struct pollfd){ reports, POLLIN, 0 }, 1,
			 (int)((deadline - now) / MILLISECOND) + 1) > 0)
			return true;
	return false;
}

static int limit(int resource, rlim_t value)
{
	struct rlimit now;

	if (getrlimit(resource, &now) < 0)
		return -1;
	value = least(value, now.rlim_max);
	return setrlimit(resource, &(struct rlimit){ value, value });
}

/* The limit is on top of what the parent had mapped, which under a sanitizer is terabytes. */
static int limit_memory(uint64_t memory)
{
	uint64_t mapped = read_integer("/proc/self/statm", 0) * sysconf(_SC_PAGESIZE);

	return limit(RLIMIT_AS, mapped + memory);
}

static int seal(void)
{
	/* Without CAP_SETUID the id stays, and the limits below still leave it nothing to open. */
	if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user clears it */

	if (limit(RLIMIT_NOFILE, 0) < 0 || limit(RLIMIT_NPROC, 0) < 0)
		return -1;
	return 0;
}

/* A refusal is an error rather than the end, since the C library tries calls that it can do
 * without. */
static int filter_calls(void)
{
	const struct sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
	struct sock_filter code[LENGTH(sealed_calls) + 6] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
		refuse,
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_filter *next = &code[4];

	for (size_t i = 0; i < LENGTH(sealed_calls); i++)
		*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, sealed_calls[i],
						       LENGTH(sealed_calls) - i, 0);
	*next++ = refuse;
	*next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	/* EINVAL is a kernel without seccomp, where the other limits have to do. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ LENGTH(code), code }) <
	    0)
		return errno == EINVAL ? 0 : -1;
	return 0;
}

int worker_confine(uint64_t memory, unsigned int cpu_seconds, bool sealed)
{
	cap_t none = must(cap_init());
	bool failed = limit_memory(memory) < 0 || limit(RLIMIT_CPU, cpu_seconds) < 0 ||
		      limit(RLIMIT_CORE, 0) < 0 || (sealed && seal() < 0) ||
		      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || cap_set_proc(none) < 0 ||
		      prctl(PR_SET_DUMPABLE, 0) < 0 || (sealed && filter_calls() < 0);
	int r = failed ? fail_errno("cannot confine a worker") : 0;

	cap_free(none);
	return r;
}
