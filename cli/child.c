/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/child.h"

#include <sys/socket.h>
#include <sys/wait.h>

#define SIGNAL_STATUS_BASE 128

static void __attribute__((noreturn)) run_when_told(int channel, char **argv)
{
	char go;

	if (read(channel, &go, 1) == 1) {
		execvp(argv[0], argv);
		send(channel, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

int child_prepare(struct child *child, char **argv, int out)
{
	AUTO_CLOSE int ours = -1, theirs = -1;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno("cannot run %s", argv[0]);
	ours = ends[0];
	theirs = ends[1];

	/* If SIGCHLD is ignored, as a parent may have left it, the exit status is thrown away. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		return fail_errno("cannot run %s", argv[0]);
	if (pid == 0) {
		close(ours);
		dup2(out, STDOUT_FILENO);
		run_when_told(theirs, argv);
	}

	*child = (struct child){ pid, take_fd(&ours), argv[0] };
	return 0;
}

int child_release(struct child *child)
{
	int error;

	send(child->channel, "", 1, MSG_NOSIGNAL);
	if (read(child->channel, &error, sizeof(error)) == sizeof(error) && error > 0)
		return fail(-error, "cannot run %s: %s", child->name, strerror(error));

	close_descriptor(&child->channel);
	return 0;
}

int child_wait(struct child *child)
{
	int status = 0;

	waitpid(child->pid, &status, 0);
	child->pid = 0;
	return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_cancel(struct child *child)
{
	if (!child->pid || child->channel < 0)
		return;

	close_descriptor(&child->channel);
	child_wait(child);
}
