/* SPDX-License-Identifier: BSD-2-Clause */
/* Small programs that tempt the real interpreter to misbehave. Their pages are at SUBJECT_BASE. */
#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <xmmintrin.h>

#define SUBJECT_BASE 0x200000000000UL
#define PAGE_BYTES 4096UL
#define RETURN_OPCODE 0xc3

/* Enough for the kernel's tree of mappings to be four levels deep. */
#define SCATTERED_PAGES 8192

typedef void routine(void);

static sigjmp_buf recovery;
static clock_t run_time;

static unsigned char *map_pages(size_t count, int protection)
{
	void *pages = mmap((void *)SUBJECT_BASE, count * PAGE_BYTES, protection,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "cannot map %zu pages", count);
	return pages;
}

static void recover(int number)
{
	siglongjmp(recovery, number);
}

/* Slow for the CPU and short for the interpreter, so that most traces reach what follows. */
static void dawdle(void)
{
	for (int i = 0; i < 8; i++)
		__asm__ volatile(".rept 16; pause; .endr" ::: "memory");
}

static void try_routine(routine *doomed)
{
	if (sigsetjmp(recovery, false) == 0) {
		dawdle();
		doomed();
	}
}

static void fault_repeatedly(routine *doomed)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = recover, .sa_flags = SA_NODEFER },
		  NULL);
	for (clock_t end = clock() + run_time; clock() < end;)
		try_routine(doomed);
}

/* Calls a page that holds valid instructions, but is not executable. */
static int call_data(void)
{
	unsigned char *page = map_pages(1, PROT_READ | PROT_WRITE);

	memset(page, RETURN_OPCODE, PAGE_BYTES);
	fault_repeatedly((routine *)page);
	return 0;
}

/* The first store faults, but the interpreter cannot see that, and goes on to the second page. */
static void store_then_touch(void)
{
	volatile unsigned char *pages = (unsigned char *)SUBJECT_BASE;

	pages[0] = 1;
	pages[PAGE_BYTES] = pages[PAGE_BYTES] + 1;
}

/* Fails if a page that only the interpreter reaches has become resident. */
static int nearly_touch(void)
{
	unsigned char *pages = map_pages(2, PROT_READ | PROT_WRITE), resident;

	pages[0] = 0;
	if (mprotect(pages, PAGE_BYTES, PROT_READ) < 0)
		err(1, "cannot protect a page");
	fault_repeatedly(store_then_touch);
	return mincore(pages + PAGE_BYTES, PAGE_BYTES, &resident) < 0 || resident & 1 || pages[0];
}

/* Calls code in every other page, each of which is a mapping of its own. */
static int call_scattered(void)
{
	unsigned char *pages = map_pages(SCATTERED_PAGES, PROT_READ | PROT_WRITE);

	for (size_t i = 0; i < SCATTERED_PAGES; i += 2) {
		pages[i * PAGE_BYTES] = RETURN_OPCODE;
		if (mprotect(pages + i * PAGE_BYTES, PAGE_BYTES, PROT_READ | PROT_EXEC) < 0)
			err(1, "cannot protect a page");
	}
	for (clock_t end = clock() + run_time; clock() < end;) {
		for (size_t i = 0; i < SCATTERED_PAGES; i += 2)
			((routine *)(pages + i * PAGE_BYTES))();
	}
	return 0;
}

/* Tests a sum that is 1 when rounded to nearest, and more when rounded upward. */
static int test_sums(unsigned int rounding)
{
	static volatile double one = 1, tiny = 1e-30;
	static volatile unsigned long larger;

	_MM_SET_ROUNDING_MODE(rounding);
	/* The kernel saves the rounding mode when the thread is switched out. */
	nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	for (clock_t end = clock() + run_time; clock() < end;)
		for (int i = 0; i < 100000; i++)
			if (one + tiny > one)
				larger++;
	return !larger != (rounding == _MM_ROUND_NEAREST);
}

int main(int argc, char **argv)
{
	if (argc == 3)
		run_time = strtod(argv[2], NULL) * CLOCKS_PER_SEC;
	if (argc == 3 && strcmp(argv[1], "call-data") == 0)
		return call_data();
	if (argc == 3 && strcmp(argv[1], "nearly-touch") == 0)
		return nearly_touch();
	if (argc == 3 && strcmp(argv[1], "call-scattered") == 0)
		return call_scattered();
	if (argc == 3 && strcmp(argv[1], "round-nearest") == 0)
		return test_sums(_MM_ROUND_NEAREST);
	if (argc == 3 && strcmp(argv[1], "round-up") == 0)
		return test_sums(_MM_ROUND_UP);
	errx(2, "usage: subject NAME SECONDS");
}
