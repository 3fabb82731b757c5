// SPDX-License-Identifier: BSD-2-Clause
/*
 * The guest's end of the command channel; guests/channel.py is the host's.
 *
 * Each request carries an id that its replies repeat, and ends with one DONE. Any number of
 * commands may run at once. The agent is PID 1 unless systemd is, so it reaps orphans too.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS 128
#define STREAMS 2
#define CHUNK_SIZE 32768
#define STATUS_CANNOT_RUN 127

enum kind {
	REQUEST_START,  /* payload: the directory, then the arguments, each ended by NUL */
	REQUEST_SIGNAL, /* value: the signal; payload: a pid as kill() takes it, in decimal */
	REQUEST_READ,   /* payload: the path */
	REQUEST_WRITE,  /* value: the mode of a new file; payload: the path, NUL, the contents */
	REPLY_STARTED,  /* value: the pid */
	REPLY_DATA,     /* value: 0 for a file or standard output, 1 for standard error */
	REPLY_DONE,     /* value: a wait status, 0, or a negative errno */
};

struct header {
	uint32_t kind;
	uint32_t id;
	int32_t value;
	uint32_t size;
};

struct job {
	uint32_t id;
	pid_t pid; /* 0 in a free slot */
};

static struct job jobs[MAX_JOBS];

static struct {
	struct pollfd port;
	struct pollfd child_exits;
	struct pollfd pipes[MAX_JOBS][STREAMS];
} watched;

static int write_all(int fd, const char *data, size_t size)
{
	while (size > 0) {
		ssize_t written = write(fd, data, size);

		if (written < 0)
			return -errno;
		data += written;
		size -= written;
	}
	return 0;
}

static void receive(char *data, size_t size)
{
	while (size > 0) {
		ssize_t got = read(watched.port.fd, data, size);

		if (got <= 0)
			errx(1, "the host closed the channel");
		data += got;
		size -= got;
	}
}

static void reply(enum kind kind, uint32_t id, int value, const char *data, size_t size)
{
	struct header header = { .kind = kind, .id = id, .value = value, .size = size };

	if (write_all(watched.port.fd, (const char *)&header, sizeof(header)) < 0 ||
	    write_all(watched.port.fd, data, size) < 0)
		err(1, "cannot write to the host");
}

/* Returns the bytes passed on, 0 at the end, or a negative errno. */
static int forward(int fd, uint32_t id, int stream)
{
	char chunk[CHUNK_SIZE];
	ssize_t got = read(fd, chunk, sizeof(chunk));

	if (got < 0)
		return -errno;
	if (got > 0)
		reply(REPLY_DATA, id, stream, chunk, got);
	return got;
}

static int read_file(uint32_t id, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int r;

	if (fd < 0)
		return -errno;
	do
		r = forward(fd, id, 0);
	while (r > 0);
	close(fd);
	return r;
}

static int write_file(const char *payload, size_t size, mode_t mode)
{
	size_t path_size = strlen(payload) + 1;
	int fd = open(payload, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
	int r;

	if (fd < 0)
		return -errno;
	r = write_all(fd, payload + path_size, size - path_size);
	close(fd);
	return r;
}

static _Noreturn void execute(char *payload, size_t size, int pipes[STREAMS][2])
{
	char **arguments = calloc(size + 1, sizeof(*arguments));
	size_t count = 0;
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	dup2(pipes[0][1], STDOUT_FILENO);
	dup2(pipes[1][1], STDERR_FILENO);

	for (size_t at = strlen(payload) + 1; arguments && at < size;
	     at += strlen(payload + at) + 1)
		arguments[count++] = payload + at;
	if (count == 0)
		errx(STATUS_CANNOT_RUN, "no command to run");
	if (chdir(payload) < 0)
		err(STATUS_CANNOT_RUN, "cannot enter %s", payload);
	execvp(arguments[0], arguments);
	err(STATUS_CANNOT_RUN, "cannot run %s", arguments[0]);
}

static int find_job(pid_t pid)
{
	for (int slot = 0; slot < MAX_JOBS; slot++)
		if (jobs[slot].pid == pid)
			return slot;
	return -1;
}

static void start_job(uint32_t id, char *payload, size_t size)
{
	int slot = find_job(0);
	int pipes[STREAMS][2];
	pid_t pid;

	if (slot < 0) {
		reply(REPLY_DONE, id, -EAGAIN, NULL, 0);
		return;
	}
	if (pipe2(pipes[0], O_CLOEXEC) < 0 || pipe2(pipes[1], O_CLOEXEC) < 0)
		err(1, "cannot make a pipe");
	pid = fork();
	if (pid < 0)
		err(1, "cannot fork");
	if (pid == 0)
		execute(payload, size, pipes);

	jobs[slot] = (struct job){ .id = id, .pid = pid };
	for (int stream = 0; stream < STREAMS; stream++) {
		close(pipes[stream][1]);
		fcntl(pipes[stream][0], F_SETFL, O_NONBLOCK);
		watched.pipes[slot][stream].fd = pipes[stream][0];
	}
	reply(REPLY_STARTED, id, pid, NULL, 0);
}

static void close_pipe(struct pollfd *watch)
{
	close(watch->fd);
	watch->fd = -1;
}

/* A job ends with its first process, even if a descendant still holds the pipes. */
static void finish_job(int slot, int status)
{
	for (int stream = 0; stream < STREAMS; stream++) {
		struct pollfd *watch = &watched.pipes[slot][stream];

		if (watch->fd < 0)
			continue;
		while (forward(watch->fd, jobs[slot].id, stream) == CHUNK_SIZE)
			;
		close_pipe(watch);
	}
	reply(REPLY_DONE, jobs[slot].id, status, NULL, 0);
	jobs[slot].pid = 0;
}

static void reap_children(void)
{
	struct signalfd_siginfo pending;
	int status;
	pid_t pid;

	if (read(watched.child_exits.fd, &pending, sizeof(pending)) < 0)
		err(1, "cannot read a signal");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		int slot = find_job(pid);

		if (slot >= 0)
			finish_job(slot, status);
	}
}

static void forward_output(void)
{
	for (int slot = 0; slot < MAX_JOBS; slot++) {
		for (int stream = 0; stream < STREAMS; stream++) {
			struct pollfd *watch = &watched.pipes[slot][stream];

			if (watch->revents && forward(watch->fd, jobs[slot].id, stream) == 0)
				close_pipe(watch);
		}
	}
}

static int serve_at_once(const struct header *request, const char *payload)
{
	switch (request->kind) {
	case REQUEST_SIGNAL:
		return kill(strtol(payload, NULL, 10), request->value) < 0 ? -errno : 0;
	case REQUEST_READ:
		return read_file(request->id, payload);
	case REQUEST_WRITE:
		return write_file(payload, request->size, request->value);
	default:
		return -EINVAL;
	}
}

static void serve_request(void)
{
	struct header request;
	char *payload;

	receive((char *)&request, sizeof(request));
	payload = calloc((size_t)request.size + 1, 1);
	if (!payload)
		err(1, "cannot hold a request");
	receive(payload, request.size);

	if (request.kind == REQUEST_START)
		start_job(request.id, payload, request.size);
	else
		reply(REPLY_DONE, request.id, serve_at_once(&request, payload), NULL, 0);
	free(payload);
}

static struct pollfd watch_input(int fd)
{
	return (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void open_descriptors(const char *port)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	watched.child_exits = watch_input(signalfd(-1, &child, SFD_CLOEXEC));
	watched.port = watch_input(open(port, O_RDWR | O_CLOEXEC));
	if (watched.child_exits.fd < 0 || watched.port.fd < 0)
		err(1, "cannot serve on %s", port);
	for (int slot = 0; slot < MAX_JOBS; slot++)
		for (int stream = 0; stream < STREAMS; stream++)
			watched.pipes[slot][stream] = watch_input(-1);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: agent PORT");
	open_descriptors(argv[1]);

	/* Request 0 is the boot. */
	reply(REPLY_DONE, 0, 0, NULL, 0);
	while (true) {
		if (poll((struct pollfd *)&watched, sizeof(watched) / sizeof(struct pollfd), -1) <
		    0)
			continue;
		forward_output();
		if (watched.child_exits.revents)
			reap_children();
		if (watched.port.revents)
			serve_request();
	}
}
