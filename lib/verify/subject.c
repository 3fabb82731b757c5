/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/verify/subject.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/source/known_program.h"

#define SUBJECT_NAME "brprof-verify"

/* A slice is shorter than a scheduler's turn, so that most run undisturbed on a busy CPU. */
#define SLICE_TIME (2 * MILLISECOND)
#define ROUNDS_BETWEEN_CLOCK_READS 64

enum request {
	REQUEST_ECHO,
	REQUEST_SPIN,
	REQUEST_SLICE,
};

static long preemptions(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

static void time_slice(struct slice *slice)
{
	const uint64_t rounds = ROUNDS_BETWEEN_CLOCK_READS;
	long preemptions_before = preemptions();
	uint64_t start = monotonic_now(), elapsed, done = 0;

	do {
		known_program_run(&rounds);
		done += rounds;
		elapsed = monotonic_now() - start;
	} while (elapsed < SLICE_TIME);

	slice->round_time = (double)elapsed / (double)done;
	slice->preempted = preemptions() != preemptions_before;
}

/* The child's loop. It answers every request with a slice, which only REQUEST_SLICE fills. */
static void __attribute__((noreturn)) serve(int channel, const volatile uint64_t *rounds)
{
	struct slice slice = { 0 };
	uint8_t request;

	while (read(channel, &request, sizeof(request)) == sizeof(request)) {
		if (request == REQUEST_SLICE)
			time_slice(&slice);
		if (send(channel, &slice, sizeof(slice), MSG_NOSIGNAL) < 0)
			break;
		if (request == REQUEST_SPIN)
			known_program_run(rounds);
	}
	_exit(EXIT_SUCCESS);
}

int subject_share_cpu(const struct subject *subject, pid_t pid)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(subject->cpu, &cpus);
	if (sched_setaffinity(pid, sizeof(cpus), &cpus) < 0)
		return fail_errno("cannot run on CPU %d", subject->cpu);
	return 0;
}

int subject_start(struct subject *subject, int cpu)
{
	AUTO_CLOSE int ours = -1, theirs = -1;
	pid_t parent = getpid(), pid;
	void *shared;
	int ends[2];

	shared = mmap(NULL, sizeof(*subject->rounds), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return fail_errno("cannot start the known program");
	subject->rounds = shared;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno("cannot start the known program");
	ours = ends[0];
	theirs = ends[1];

	/* If SIGCHLD is ignored, as a parent may have left it, the pid could pass to another. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		return fail_errno("cannot start the known program");
	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
			_exit(EXIT_FAILURE);
		prctl(PR_SET_NAME, SUBJECT_NAME);
		serve(theirs, subject->rounds);
	}

	subject->pid = pid;
	subject->cpu = cpu;
	subject->channel = take_fd(&ours);
	clock_getcpuclockid(pid, &subject->cpu_clock);
	return subject_share_cpu(subject, pid);
}

void subject_end(struct subject *subject)
{
	if (subject->pid) {
		kill(subject->pid, SIGKILL);
		waitpid(subject->pid, NULL, 0);
		close(subject->channel);
	}
	if (subject->rounds)
		munmap((void *)subject->rounds, sizeof(*subject->rounds));
}

static int ask(struct subject *subject, uint8_t request, struct slice *answer)
{
	if (send(subject->channel, &request, sizeof(request), MSG_NOSIGNAL) < 0 ||
	    read(subject->channel, answer, sizeof(*answer)) != sizeof(*answer))
		return fail(-ESRCH, "the process that ran the known program was ended");
	return 0;
}

int subject_echo(struct subject *subject)
{
	return ask(subject, REQUEST_ECHO, &(struct slice){ 0 });
}

int subject_spin(struct subject *subject)
{
	*subject->rounds = UINT64_MAX;
	return ask(subject, REQUEST_SPIN, &(struct slice){ 0 });
}

int subject_rest(struct subject *subject)
{
	*subject->rounds = 0;
	return subject_echo(subject);
}

int subject_time_slice(struct subject *subject, struct slice *slice)
{
	return ask(subject, REQUEST_SLICE, slice);
}

bool subject_is_alive(const struct subject *subject)
{
	siginfo_t end = { 0 };

	return waitid(P_PID, subject->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && !end.si_pid;
}

uint64_t subject_cpu_time(const struct subject *subject)
{
	return clock_now(subject->cpu_clock);
}
