/* SPDX-License-Identifier: BSD-2-Clause */
/* Does what its arguments say, in order. The table at the end has the steps. */
#include "work.h"

#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096UL
#define HUGE_PAGE (2UL << 20)
#define ALL_RIGHTS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define LIBRARY_MILLISECONDS 100
#define BROOD_AT_ONCE 2

static char **rest;
static pid_t last_child;

static void *run_steps(void *unused);

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static void check(int succeeded, const char *what)
{
	if (!succeeded)
		err(EXIT_FAILURE, "%s", what);
}

static void step_spin(const char *milliseconds)
{
	busy_entry(number(milliseconds));
}

static void step_wait(const char *word)
{
	char byte;

	dprintf(STDOUT_FILENO, "%s\n", word);
	check(read(STDIN_FILENO, &byte, 1) >= 0, "read");
}

/* The new program takes the remaining steps. */
static void step_exec(const char *path)
{
	rest[-1] = (char *)path;
	check(execv(path, rest - 1) == 0, path);
}

/* So many children take the remaining steps. */
static void step_fork(const char *count)
{
	for (long i = 0; i < number(count); i++) {
		if (i >= BROOD_AT_ONCE)
			wait(NULL);
		if (fork() == 0)
			return;
	}
	while (wait(NULL) > 0)
		;
	exit(EXIT_SUCCESS);
}

/* Each of these children has the pid of the one before. */
static void step_child(const char *path)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD };

	if (last_child) {
		arguments.set_tid = (uintptr_t)&last_child;
		arguments.set_tid_size = 1;
	}
	last_child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
	if (last_child == 0)
		check(execl(path, path, "spin=100", NULL) == 0, path);
	check(last_child > 0 && wait(NULL) > 0, "clone3");
}

static void step_leave_to_thread(const char *unused)
{
	pthread_t thread;

	(void)unused;
	check(pthread_create(&thread, NULL, run_steps, NULL) == 0, "pthread_create");
	pthread_exit(NULL);
}

static void step_chroot(const char *path)
{
	check(chroot(path) == 0 && chdir("/") == 0, path);
}

static void step_name(const char *name)
{
	check(prctl(PR_SET_NAME, name) == 0, name);
}

static void run_library(const char *path)
{
#ifdef DYNAMIC
	void *library = dlopen(path, RTLD_NOW);
	busy_function *const *entry = library ? dlsym(library, "busy_entry") : NULL;

	if (!entry)
		errx(EXIT_FAILURE, "%s", dlerror());
	dprintf(STDOUT_FILENO, "%p\n", (void *)*entry);
	(*entry)(LIBRARY_MILLISECONDS);
	dlclose(library);
#else
	errx(EXIT_FAILURE, "a static program cannot load %s", path);
#endif
}

/* Two ways in, so that a stack tells which library it was in. */
static void step_first_library(const char *path)
{
	run_library(path);
}

static void step_second_library(const char *path)
{
	run_library(path);
}

/*
 * The library's code must have a huge page's range to itself. "altered" changes one byte of the
 * copy, in the padding after the code.
 */
static void step_huge(const char *how)
{
	char *text = (char *)((uintptr_t)busy_entry & -HUGE_PAGE);
	char *copy = mmap(NULL, HUGE_PAGE, ALL_RIGHTS, ANONYMOUS, -1, 0);

	check(copy != MAP_FAILED, "mmap");
	madvise(copy, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(copy, text, PAGE);
	if (strcmp(how, "mremap") == 0) {
		check(mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text) ==
			      text,
		      "mremap");
		return;
	}
	check(mmap(text, HUGE_PAGE, ALL_RIGHTS, ANONYMOUS | MAP_FIXED, -1, 0) == text, "mmap");
	madvise(text, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(text, copy, PAGE);
	if (strcmp(how, "altered") == 0)
		text[PAGE - 1] ^= 1;
}

/* Where a static program's code begins and ends. */
extern char _init[], etext[];

/* The same for the program's own code, which has to be there throughout. */
static void step_copy(const char *unused)
{
	char *text = (char *)((uintptr_t)_init & -PAGE);
	size_t size = (etext - text + PAGE - 1) & -PAGE;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);

	(void)unused;
	check(copy != MAP_FAILED, "mmap");
	memcpy(copy, text, size);
	check(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0, "mprotect");
	check(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text, "mremap");
}

static const uint8_t *generated_code(void)
{
	static const uint8_t count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
	static uint8_t *code;

	if (!code) {
		code = mmap((void *)0x10000000, PAGE, ALL_RIGHTS, ANONYMOUS | MAP_FIXED_NOREPLACE,
			    -1, 0);
		check(code != MAP_FAILED, "mmap");
		memcpy(code, count_down, sizeof(count_down));
	}
	return code;
}

static void step_announce(const char *name)
{
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "a");
	check(map != NULL, path);
	fprintf(map, "%lx 6 %s\n", (unsigned long)generated_code(), name);
	fclose(map);
}

/* Adds the generated code to a jitdump file. The stream keeps what does not fill its buffer. */
static FILE *load(const char *name, uint32_t code_size)
{
	static const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), EM_X86_64 };
	static char buffer[PAGE], code[PAGE];
	static FILE *dump;
	struct {
		uint32_t kind, size;
		uint64_t time, ids, vma, address, code_size, number;
	} record = { .size = sizeof(record) + strlen(name) + 1 + code_size,
		     .address = (uintptr_t)generated_code(),
		     .code_size = code_size };
	struct timespec now;
	char path[64];

	if (!dump) {
		snprintf(path, sizeof(path), "jit-%d.dump", getpid());
		dump = fopen(path, "w+");
		check(dump && mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) !=
				      MAP_FAILED,
		      path);
		setvbuf(dump, buffer, _IOFBF, sizeof(buffer));
		fwrite(header, sizeof(header), 1, dump);
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	record.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	fwrite(&record, sizeof(record), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, code_size, 1, dump);
	return dump;
}

static void step_load(const char *name)
{
	fflush(load(name, 6));
}

/* The record is longer than the buffer, so its end is written only by the next, or at the exit. */
static void step_hold(const char *name)
{
	load(name, PAGE);
}

static void step_generated(const char *milliseconds)
{
	clock_t end = clock() + number(milliseconds) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		((void (*)(long))generated_code())(1000000);
}

/* Every mapping of code is a record in the ring of the CPU that this stays on. */
static void step_flood(const char *count)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	check(sched_setaffinity(0, sizeof(one), &one) == 0, "sched_setaffinity");
	for (long i = 0; i < number(count); i++)
		munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, ANONYMOUS, -1, 0), PAGE);
}

static const struct {
	const char *name;
	void (*run)(const char *value);
} steps[] = {
	{ "spin=", step_spin },           { "wait=", step_wait },
	{ "exec=", step_exec },           { "fork=", step_fork },
	{ "child=", step_child },         { "thread", step_leave_to_thread },
	{ "chroot=", step_chroot },       { "name=", step_name },
	{ "first=", step_first_library }, { "second=", step_second_library },
	{ "huge=", step_huge },           { "copy", step_copy },
	{ "announce=", step_announce },   { "generated=", step_generated },
	{ "load=", step_load },           { "hold=", step_hold },
	{ "flood=", step_flood },
};

static void *run_steps(void *unused)
{
	(void)unused;
	while (*rest) {
		const char *step = *rest++;
		size_t i = 0;

		while (strncmp(step, steps[i].name, strlen(steps[i].name)) != 0)
			if (++i == sizeof(steps) / sizeof(*steps))
				errx(EXIT_FAILURE, "unknown step %s", step);
		steps[i].run(step + strlen(steps[i].name));
	}
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	(void)argc;
	rest = argv + 1;
	run_steps(NULL);
}
