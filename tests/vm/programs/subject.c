/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The process that the tests of branch hardware sample.
 *
 *   subject           prints "spinning", and calls two functions 3:1 until SIGTERM
 *   subject calls N   does so for N rounds
 *   subject N         passes each probed place in N rounds
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Code that never runs, at an address that the linker is told: scripts branch about in it. */
__asm__(".pushsection .arena, \"ax\"\n"
	".type arena, @function\n"
	"arena: .skip 0x1000\n"
	".size arena, . - arena\n"
	".popsection");

/* They use no globals, so on POWER each has one entry point. */
static __attribute__((noinline)) void often(void)
{
	__asm__ volatile("nop");
}

static __attribute__((noinline)) void seldom(void)
{
	__asm__ volatile("nop");
}

static void pass_probes(void)
{
	seldom();
	kill(getpid(), SIGURG);
	getpgid(0);
	getpgid(-1);
	getpgid(-1);
}

static void finish(int number)
{
	(void)number;
	_exit(0);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[argc - 1], NULL, 10) : LONG_MAX;

	signal(SIGTERM, finish);
	if (argc == 1)
		fputs("spinning\n", stderr);
	for (; argc == 2 && rounds > 0; rounds--)
		pass_probes();

	for (; rounds > 0; rounds--) {
		often();
		often();
		often();
		seldom();
	}
	return 0;
}
