/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/worker/sandbox.h"

#include <grp.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/base/files.h"

#define NOBODY 65534

/* All that a sealed worker may do: compute, and use the descriptors that it has. */
static const int sealed_calls[] = {
	SCMP_SYS(read),
	SCMP_SYS(pread64),
	SCMP_SYS(write),
	SCMP_SYS(pwrite64),
	SCMP_SYS(writev),
	SCMP_SYS(lseek),
	SCMP_SYS(close),
	SCMP_SYS(fstat),
	SCMP_SYS(newfstatat),
	SCMP_SYS(recvmsg),
	SCMP_SYS(recvfrom),
	SCMP_SYS(sendmsg),
	SCMP_SYS(sendto),
	SCMP_SYS(mmap),
	SCMP_SYS(munmap),
	SCMP_SYS(mremap),
	SCMP_SYS(mprotect),
	SCMP_SYS(madvise),
	SCMP_SYS(brk),
	SCMP_SYS(futex),
	SCMP_SYS(getrandom),
	SCMP_SYS(sysinfo),
	SCMP_SYS(getpid),
	SCMP_SYS(gettid),
	SCMP_SYS(clock_gettime),
	SCMP_SYS(clock_nanosleep),
	SCMP_SYS(rt_sigaction),
	SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(rt_sigreturn),
	SCMP_SYS(sigaltstack),
	SCMP_SYS(restart_syscall),
	SCMP_SYS(exit),
	SCMP_SYS(exit_group),
};

/* Other commands of fcntl can have signals sent to any process of the worker's user. */
static const int sealed_fcntl_commands[] = { F_GETFD, F_SETFD, F_GETFL };

static int limit(int resource, rlim_t value)
{
	struct rlimit now;

	if (getrlimit(resource, &now) < 0)
		return -1;
	value = min(value, now.rlim_max);
	return setrlimit(resource, &(struct rlimit){ value, value });
}

/* Limits memory beyond what is mapped already, which under a sanitizer is terabytes. */
static int limit_memory(uint64_t memory)
{
	uint64_t mapped = read_integer("/proc/self/statm", 0) * sysconf(_SC_PAGESIZE);

	return limit(RLIMIT_AS, mapped + memory);
}

static int seal(void)
{
	/* Without CAP_SETUID the worker stays root, but the limits below let it open nothing. */
	if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user clears this setting */

	if (limit(RLIMIT_NOFILE, 0) < 0 || limit(RLIMIT_NPROC, 0) < 0)
		return -1;
	return 0;
}

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release);

/* Installs the seccomp filter. It refuses with EPERM, as libc tries calls that it can spare. */
static int filter_calls(void)
{
	CLEANUP(seccomp_release)
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
	int r;

	for (size_t i = 0; i < LENGTH(sealed_calls); i++) {
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, sealed_calls[i], 0);
		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < LENGTH(sealed_fcntl_commands); i++) {
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				     SCMP_A1(SCMP_CMP_EQ, sealed_fcntl_commands[i]));
		if (r < 0)
			return r;
	}

	/* EINVAL means a kernel without seccomp, where the other limits have to suffice. */
	seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	r = seccomp_load(filter);
	return r == -EINVAL ? 0 : r;
}

static int drop_capabilities(void)
{
	cap_t none = must(cap_init());
	int r = cap_set_proc(none);

	cap_free(none);
	return r;
}

int worker_confine(uint64_t memory, unsigned int cpu_seconds, bool sealed)
{
	int r;

	if (limit_memory(memory) < 0 || limit(RLIMIT_CPU, cpu_seconds) < 0 ||
	    limit(RLIMIT_CORE, 0) < 0 || (sealed && seal() < 0) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || drop_capabilities() < 0 ||
	    prctl(PR_SET_DUMPABLE, 0) < 0)
		return fail_errno("cannot confine a worker");

	r = sealed ? filter_calls() : 0;
	return r < 0 ? fail(r, "cannot filter a worker's system calls: %s", strerror(-r)) : 0;
}
