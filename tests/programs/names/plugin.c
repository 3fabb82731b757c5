/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A library whose functions are named after -DNAME, and whose frames have -DFRAME bytes. All builds
 * have their code at the same offsets.
 */
#define JOIN(name, suffix) name##suffix
#define FUNCTION(name, suffix) JOIN(name, suffix)

#ifndef NAME
#define NAME plugin
#define FRAME 16
#endif

void FUNCTION(NAME, _inner)(long rounds) __attribute__((visibility("hidden")));

/* It refers to nothing outside itself, so it runs in any mapping of the file. */
__attribute__((noinline)) void FUNCTION(NAME, _inner)(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
}

static __attribute__((noinline)) void FUNCTION(NAME, _middle)(long rounds)
{
	volatile char frame[FRAME];

	frame[0] = 0;
	FUNCTION(NAME, _inner)(rounds);
	frame[0]++;
}

static void FUNCTION(NAME, _outer)(long rounds)
{
	volatile char frame[FRAME];

	frame[0] = 0;
	FUNCTION(NAME, _middle)(rounds);
	frame[0]++;
}

void (*const plugin_entry)(long rounds) = FUNCTION(NAME, _outer);
