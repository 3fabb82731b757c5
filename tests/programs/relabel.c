/* SPDX-License-Identifier: BSD-2-Clause */
/* A workload that changes its name, cgroup and program as its arguments say: STEP[=VALUE]... */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define TURNS 100000

static volatile unsigned long sink;

static void early(void)
{
	for (int i = 0; i < TURNS; i++)
		sink += i;
}

static void late(void)
{
	for (int i = 0; i < TURNS; i++)
		sink -= i;
}

static void take_new_name(void)
{
	static unsigned int number;
	char name[16];

	snprintf(name, sizeof(name), "job %u", number++);
	prctl(PR_SET_NAME, name);
}

static void work_for(const char *milliseconds, void (*work)(void))
{
	clock_t end = clock() + strtol(milliseconds, NULL, 10) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		work();
}

static void *work_as(void *name)
{
	prctl(PR_SET_NAME, name);
	work_for("1", early);
	return NULL;
}

/* Runs so many threads for a millisecond each, one after another. */
static void run_pool(const char *count)
{
	for (int i = 0; i < strtol(count, NULL, 10); i++) {
		pthread_t thread;
		char name[32];

		snprintf(name, sizeof(name), "worker-%d", i);
		if (pthread_create(&thread, NULL, work_as, name) || pthread_join(thread, NULL))
			abort();
	}
}

/* To cgroup.procs or cgroup.threads, 0 means the writer. */
static void move(const char *path)
{
	FILE *file = fopen(path, "w");

	if (!file || fputs("0", file) == EOF || fclose(file) == EOF)
		abort();
}

static void await_line(void)
{
	if (puts("waiting") == EOF || fflush(stdout) == EOF || getchar() == EOF)
		exit(EXIT_SUCCESS);
}

/* After "thread" and "exec", the remaining steps are the new thread's or the new program's. */
static void *follow(void *arguments)
{
	for (char **next = arguments; *next; next++) {
		const char *step = strsep(next, "="), *value = *next ?: "";
		pthread_t thread;

		if (strcmp(step, "early") == 0)
			work_for(value, early);
		else if (strcmp(step, "late") == 0)
			work_for(value, late);
		else if (strcmp(step, "renames") == 0)
			work_for(value, take_new_name);
		else if (strcmp(step, "pool") == 0)
			run_pool(value);
		else if (strcmp(step, "name") == 0)
			prctl(PR_SET_NAME, value);
		else if (strcmp(step, "move") == 0)
			move(value);
		else if (strcmp(step, "wait") == 0)
			await_line();
		else if (strcmp(step, "unshare") == 0 && unshare(CLONE_NEWCGROUP) == 0)
			continue;
		else if (strcmp(step, "thread") == 0 &&
			 pthread_create(&thread, NULL, follow, next + 1) == 0)
			exit(pthread_join(thread, NULL));
		else if (strcmp(step, "exec") != 0 || execv(value, next) < 0)
			abort();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	follow(argv + 1);
	return EXIT_SUCCESS;
}
