/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps a CPU nearly idle, and its tick running. A socket's timeout is counted in ticks, so each
 * round waits for one or two of them, and then works briefly.
 */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

#define WORK_MICROSECONDS 700

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(void)
{
	const struct timeval timeout = { .tv_usec = 1 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ||
	    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0)
		return 1;

	puts("running");
	fflush(stdout);
	while (recv(ends[0], &(char){ 0 }, 1, 0) < 0)
		for (long end = microseconds() + WORK_MICROSECONDS; microseconds() < end;)
			continue;
	return 1;
}
