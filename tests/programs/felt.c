/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Measures what it feels of a profiler. For each line of input, which names a measurement, it
 * prints a line with the nanoseconds that it found.
 */
#include <err.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000
#define PAGE 4096
#define BATCHES 41
#define REQUESTS 40000
#define REQUEST_NUMBERS 256
#define STACK_DEPTH 20

/* Anything shorter is the loop itself, and anything longer is another task or the hypervisor. */
#define SHORTEST_INTERRUPT 500
#define LONGEST_INTERRUPT 200000

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * SECOND + (double)time.tv_nsec;
}

static int by_time(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static double quantile(double *times, size_t count, double share)
{
	qsort(times, count, sizeof(*times), by_time);
	return times[(size_t)((double)count * share)];
}

static void system_call(void)
{
	getppid();
}

static void fork_and_wait(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	if (child < 0 || waitpid(child, NULL, 0) < 0)
		err(1, "fork");
}

static void map_with(int protection)
{
	if (munmap(mmap(NULL, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE) < 0)
		err(1, "mmap");
}

static void map_data(void)
{
	map_with(PROT_READ | PROT_WRITE);
}

static void map_code(void)
{
	map_with(PROT_READ | PROT_EXEC);
}

/* The median of short batches leaves the samples out, and keeps what every call pays. */
static double time_a_call(void (*call)(void), int calls)
{
	double times[BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		double began = now();

		for (int i = 0; i < calls; i++)
			call();
		times[batch] = (now() - began) / calls;
	}
	return quantile(times, BATCHES, 0.5);
}

static void pass(int from, int to, void *bytes, size_t size)
{
	if (to >= 0 && send(to, bytes, size, 0) != (ssize_t)size)
		err(1, "send");
	if (from >= 0 && recv(from, bytes, size, MSG_WAITALL) != (ssize_t)size)
		err(1, "recv");
}

/* It sorts the numbers that it is sent. */
static void *serve(void *listener)
{
	int fd = accept(*(int *)listener, NULL, NULL);
	double numbers[REQUEST_NUMBERS];

	for (int i = 0; i < REQUESTS; i++) {
		pass(fd, -1, numbers, sizeof(numbers));
		qsort(numbers, REQUEST_NUMBERS, sizeof(*numbers), by_time);
		pass(-1, fd, numbers, sizeof(numbers));
	}
	close(fd);
	return NULL;
}

static void print_latencies(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	static double times[REQUESTS];
	pthread_t server;

	if (bind(listener, (void *)&address, size) < 0 || listen(listener, 1) < 0 ||
	    getsockname(listener, (void *)&address, &size) < 0 ||
	    connect(fd, (void *)&address, size) < 0 ||
	    pthread_create(&server, NULL, serve, &listener) != 0)
		err(1, "cannot start the server");

	for (int i = 0; i < REQUESTS; i++) {
		double numbers[REQUEST_NUMBERS], began;

		for (int k = 0; k < REQUEST_NUMBERS; k++)
			numbers[k] = (double)random();
		began = now();
		pass(fd, fd, numbers, sizeof(numbers));
		times[i] = now() - began;
	}
	pthread_join(server, NULL);
	close(fd);
	close(listener);
	printf("%.0f ", quantile(times, REQUESTS, 0.5));
	printf("%.0f ", quantile(times, REQUESTS, 0.99));
	printf("%.0f\n", quantile(times, REQUESTS, 0.999));
}

/* The time that interrupts take from a second of spinning. */
static __attribute__((noinline)) double spin(void)
{
	double began = now(), last = began, lost = 0, unseen = 0;

	while (last - began < SECOND) {
		double gap = now() - last;

		last += gap;
		if (gap > LONGEST_INTERRUPT)
			unseen += gap;
		else if (gap > SHORTEST_INTERRUPT)
			lost += gap;
	}
	return lost * SECOND / (last - began - unseen);
}

/* NOLINTNEXTLINE(misc-no-recursion): it makes a stack to unwind */
static __attribute__((noinline)) double spin_below(int frames)
{
	volatile double lost = frames ? spin_below(frames - 1) : spin();

	return lost;
}

int main(void)
{
	char line[32];

	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		if (strcmp(line, "server\n") == 0)
			print_latencies();
		else if (strcmp(line, "interrupts\n") == 0)
			printf("%.0f\n", spin_below(STACK_DEPTH));
		else if (strcmp(line, "system call\n") == 0)
			printf("%.1f\n", time_a_call(system_call, 2000));
		else if (strcmp(line, "fork\n") == 0)
			printf("%.0f\n", time_a_call(fork_and_wait, 5));
		else if (strcmp(line, "mmap of data\n") == 0)
			printf("%.0f\n", time_a_call(map_data, 200));
		else if (strcmp(line, "mmap of code\n") == 0)
			printf("%.0f\n", time_a_call(map_code, 50));
		else
			errx(2, "no such measurement: %s", line);
	}
	return 0;
}
