/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * plugin_host turns MILLISECONDS FIRST SECOND THIRD
 *     Opens, runs and closes the libraries in turn, the first through by_first and the others
 *     through by_others. It then prints each one's address and its CPU time in microseconds.
 * plugin_host copies COUNT LIBRARY OFFSET
 *     Maps the library's file that often, and runs the function at that offset in every copy.
 *
 * Both wait for a line of input before they start, and start again after each further line.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LIBRARIES 3
#define MOST_ROUNDS 400000
#define ROUNDS_IN_A_COPY 10000
#define MAX_COPIES 65536

/* Every profiler on the machine gets a report of each mapping, and should have time to read it. */
#define COPIES_AT_ONCE 100
#define PAUSE_MICROSECONDS 5000

typedef void plugin_function(long rounds);

static volatile int calls;

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int is_asked(const char *prompt)
{
	return puts(prompt) >= 0 && fflush(stdout) == 0 && getchar() != EOF;
}

static __attribute__((noinline)) void by_first(plugin_function *function, long rounds)
{
	function(rounds);
	calls++;
}

static __attribute__((noinline)) void by_others(plugin_function *function, long rounds)
{
	function(rounds);
	calls--;
}

static void take_turns(long milliseconds, char **paths)
{
	long end = cpu_microseconds() + milliseconds * 1000, spent[LIBRARIES] = { 0 };
	plugin_function *functions[LIBRARIES] = { 0 };

	for (int turn = 0; cpu_microseconds() < end; turn = (turn + 1) % LIBRARIES) {
		void *library = dlopen(paths[turn], RTLD_NOW);
		plugin_function *const *entry = library ? dlsym(library, "plugin_entry") : NULL;
		long start = cpu_microseconds();

		if (!entry)
			errx(EXIT_FAILURE, "%s", dlerror());
		functions[turn] = *entry;
		(turn ? by_others : by_first)(*entry, random() % MOST_ROUNDS * (turn + 1));
		spent[turn] += cpu_microseconds() - start;
		dlclose(library);
	}
	for (int i = 0; i < LIBRARIES; i++)
		printf("%p %ld\n", (void *)functions[i], spent[i]);
}

static void run_copies(long count, const char *path, long offset)
{
	static char *copies[MAX_COPIES];
	int fd = open(path, O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);

	for (long i = 0; i < count && i < MAX_COPIES; i++) {
		if (copies[i])
			continue;
		if (i % COPIES_AT_ONCE == 0)
			usleep(PAUSE_MICROSECONDS);
		copies[i] = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
		if (copies[i] == MAP_FAILED)
			err(EXIT_FAILURE, "%s", path);
	}
	close(fd);
	for (long i = 0; i < count && i < MAX_COPIES; i++)
		by_first((plugin_function *)(copies[i] + offset), ROUNDS_IN_A_COPY);
}

int main(int argc, char **argv)
{
	for (const char *prompt = "ready"; argc > 4 && is_asked(prompt); prompt = "done") {
		if (strcmp(argv[1], "turns") == 0)
			take_turns(strtol(argv[2], NULL, 0), argv + 3);
		else
			run_copies(strtol(argv[2], NULL, 0), argv[3], strtol(argv[4], NULL, 0));
	}
	return EXIT_SUCCESS;
}
