/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/worker/worker_program.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/worker/sandbox.h"

/* These variables decide how the executable is loaded. No other reaches a worker program. */
static const char *const kept_variables[] = {
	"LD_LIBRARY_PATH", "LD_PRELOAD",   "ASAN_OPTIONS",
	"UBSAN_OPTIONS",   "TSAN_OPTIONS", "BRPROF_DEBUG",
};

void put_descriptor(struct buffer *input, int fd)
{
	if (fd >= 0)
		fcntl(fd, F_SETFD, 0);
	put_number(input, fd < 0 ? 0 : (uint64_t)fd + 1);
}

int take_descriptor(struct cursor *input)
{
	return (int)take_number(input) - 1;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

/*
 * Points the standard streams at /dev/null: a hostile file's code could read from a terminal.
 * Standard error stays only for debugging and in sanitizer builds.
 */
static void leave_standard_streams(void)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int last = SANITIZED || log_debugging() ? STDOUT_FILENO : STDERR_FILENO;

	for (int fd = STDIN_FILENO; fd <= last; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			close(fd);
}

static int run_sealed(const struct worker_program *program)
{
	AUTO_BUFFER struct buffer input = { 0 };
	int r;

	prctl(PR_SET_NAME, WORKER_NAME);
	r = read_rest(STDIN_FILENO, &input, program->memory);
	if (r < 0)
		return r;

	if (chdir("/") < 0)
		return fail_errno("cannot leave the working directory");
	leave_standard_streams();
	r = worker_confine(program->memory, program->cpu_seconds, true);
	if (r < 0)
		return r;

	return program->run(cursor_over(input.data, input.size));
}

void worker_program_enter(const struct worker_program *program, int argc, char **argv)
{
	if (argc == 2 && streq(argv[0], WORKER_NAME) && streq(argv[1], program->name))
		worker_exit(run_sealed(program));
}

static int give_input(const struct buffer *input)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);

	if (fd < 0 || write_all(fd, input->data, input->size) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
	    dup2(fd, STDIN_FILENO) < 0)
		return fail_errno("cannot give a worker its input");
	return 0;
}

/* /proc/self/exe leads to the file that is running, also after an upgrade has replaced it. */
int worker_program_exec(const struct worker_program *program, const struct buffer *input)
{
	char *arguments[] = { (char *)WORKER_NAME, (char *)program->name, NULL };
	char *environment[LENGTH(kept_variables) + 1] = { 0 };
	AUTO_CLOSE int executable = -1;
	size_t count = 0;
	int r;

	for (size_t i = 0; i < LENGTH(kept_variables); i++)
		if (getenv(kept_variables[i]))
			environment[count++] =
				xasprintf("%s=%s", kept_variables[i], getenv(kept_variables[i]));

	r = give_input(input);
	if (r < 0)
		return r;

	executable = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	if (executable >= 0)
		fexecve(executable, arguments, environment);
	return fail_errno("cannot execute /proc/self/exe as a worker");
}

int worker_program_run(const struct worker_program *program, const struct buffer *input,
		       struct buffer *answer, size_t limit)
{
	return worker_program_hand_over(program, input, NULL, 0, answer, limit);
}

int worker_program_hand_over(const struct worker_program *program, const struct buffer *input,
			     int *fds, size_t fd_count, struct buffer *answer, size_t limit)
{
	AUTO_CLOSE int reader = -1, writer = -1;
	int status, r;
	pid_t pid;

	r = worker_pipe(&reader, &writer);
	if (r < 0)
		return r;

	pid = worker_fork(writer);
	if (pid < 0)
		return pid;
	if (pid == 0)
		worker_exit(worker_program_exec(program, input));

	for (size_t i = 0; i < fd_count; i++)
		close_descriptor(&fds[i]);
	close_descriptor(&writer);
	r = read_rest(reader, answer, limit);
	if (r < 0)
		kill(pid, SIGKILL);
	status = worker_reap(pid, NULL);
	if (r < 0)
		return r;
	return status == 0 ? 0 : fail(-EIO, "the worker %s crashed", program->name);
}
