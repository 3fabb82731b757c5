/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A workload that does what its arguments say, one after another: spin STEP[=VALUE]...
 * A step that works takes milliseconds of CPU time, so a loaded machine gives as many samples.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TURNS 100000
#define WANDER_DEPTH 60

static volatile unsigned long sink;

static long cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* With no value, it never ends. */
static void repeat(void (*work)(void), const char *value)
{
	long end = cpu_milliseconds() + strtol(value, NULL, 10);

	while (!*value || cpu_milliseconds() < end)
		work();
}

static void count(void)
{
	for (int i = 0; i < TURNS; i++)
		sink += i;
}

static void in_main(const char *value)
{
	repeat(count, value);
}

static void *in_thread(void *value)
{
	repeat(count, value);
	return NULL;
}

static void in_child(const char *value)
{
	repeat(count, value);
}

static void start_thread(const char *value)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, in_thread, (void *)value) != 0)
		abort();
	pthread_join(thread, NULL);
}

static void start_child(const char *value)
{
	if (fork() == 0) {
		in_child(value);
		_exit(EXIT_SUCCESS);
	}
	wait(NULL);
}

static void read_zeros(void)
{
	static char zeros[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	if (read(fd, zeros, sizeof(zeros)) < 0)
		abort();
	close(fd);
}

static void in_kernel(const char *value)
{
	repeat(read_zeros, value);
}

/* NOLINTNEXTLINE(misc-no-recursion): each bit of the path picks one of two return addresses */
static void descend(unsigned long path, int depth)
{
	if (depth == 0) {
		count();
	} else if (path & 1) {
		descend(path >> 1, depth - 1);
		sink++;
	} else {
		descend(path >> 1, depth - 1);
	}
}

static void take_new_path(void)
{
	static unsigned long path;

	descend(++path, WANDER_DEPTH);
}

static void wander(const char *value)
{
	repeat(take_new_path, value);
}

static void set_name(const char *value)
{
	prctl(PR_SET_NAME, value);
}

static void set_dumpable(const char *value)
{
	prctl(PR_SET_DUMPABLE, strtol(value, NULL, 10));
}

static void await_line(const char *value)
{
	(void)value;
	puts("waiting");
	fflush(stdout);
	if (getchar() == EOF)
		exit(EXIT_SUCCESS);
}

static const struct step {
	const char *name;
	void (*run)(const char *value);
} steps[] = {
	{ "main", in_main },          /* works in the main thread */
	{ "thread", start_thread },   /* in a new thread */
	{ "child", start_child },     /* in a new process */
	{ "kernel", in_kernel },      /* in system calls */
	{ "wander", wander },         /* under deep stacks that never repeat */
	{ "name", set_name },         /* sets the command name */
	{ "dumpable", set_dumpable }, /* 0 forbids ptrace */
	{ "wait", await_line },       /* prints "waiting", and reads a newline */
	{ 0 },
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *name = strsep(&argv[i], "=");
		const struct step *step = steps;

		while (step->name && strcmp(step->name, name) != 0)
			step++;
		if (!step->name)
			abort();
		step->run(argv[i] ?: "");
	}
	return EXIT_SUCCESS;
}
