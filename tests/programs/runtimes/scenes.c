/* SPDX-License-Identifier: BSD-2-Clause */
/* Spins below frames that have no description. Usage: scenes SCENE */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone)) static
#define TENTH (CLOCKS_PER_SEC / 10)

static char fiber_stack[65536] __attribute__((aligned(16)));

FRAME void spin(void)
{
	for (clock_t end = clock() + TENTH; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

FRAME void in_fiber(void)
{
	spin();
	_exit(0);
}

#ifdef __GLIBC__
FRAME void context(void)
{
	ucontext_t fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = fiber_stack, .ss_size = sizeof(fiber_stack) };
	makecontext(&fiber, in_fiber, 0);
	setcontext(&fiber);
}
#endif

/* As in Ruby's coroutines, the return address is 0. */
FRAME void null_return(void)
{
	__asm__ volatile("mov %0, %%rsp; push $0; jmp *%1" ::"r"(fiber_stack + sizeof(fiber_stack)),
			 "r"(in_fiber));
}

/* This is the trampoline of Python 3.12. */
FRAME void trampoline(void)
{
	static const uint8_t code[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1,
					0x48, 0x83, 0xc4, 0x08, 0xc3 };
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	((void (*)(int, int, int, void (*)(void)))page)(0, 0, 0, spin);
}

FRAME int compare(const void *left, const void *right)
{
	spin();
	return left != right;
}

FRAME void sort(void)
{
	qsort((int[2]){ 0 }, 2, sizeof(int), compare);
}

FRAME void format(void)
{
	char text[64];

	for (clock_t end = clock() + 2 * TENTH; clock() < end;) {
		for (int i = 0; i < 1000; i++) {
			snprintf(text, sizeof(text), "%d %s %g", i, "word", i / 7.0);
			free(strdup(text));
		}
	}
}

FRAME void *in_thread(void *unused)
{
	spin();
	return unused;
}

FRAME void thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, in_thread, NULL);
	pthread_join(other, NULL);
}

FRAME void handle(int number)
{
	(void)number;
	spin();
}

FRAME void signalled(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle }, NULL);
	raise(SIGUSR1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
#ifdef __GLIBC__
		{ "context", context },
#endif
		{ "null_return", null_return },
		{ "trampoline", trampoline },
		{ "sort", sort },
		{ "format", format },
		{ "thread", thread },
		{ "signalled", signalled },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++)
		if (strcmp(argv[1], scenes[i].name) == 0)
			scenes[i].play();
	return 0;
}
