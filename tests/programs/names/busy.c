/* SPDX-License-Identifier: BSD-2-Clause */
/* One function that uses CPU time, called whatever -DNAME says. */
#include <time.h>

#include "work.h"

#ifndef NAME
#define NAME busy
#endif

#define ROUNDS 100000

void NAME(long milliseconds);

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void NAME(long milliseconds)
{
	long end = cpu_microseconds() + milliseconds * 1000;

	while (cpu_microseconds() < end)
		for (volatile int i = 0; i < ROUNDS; i++)
			;
}

busy_function *const busy_entry = NAME;
