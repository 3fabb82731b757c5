/* SPDX-License-Identifier: BSD-2-Clause */
/* What every user-space file uses: cleanup on return, memory, and errors. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))

/* A file's text, as of the build. The object that uses this must depend on the file. */
#define EMBED_TEXT(name, path)                                                                     \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");    \
	extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT */

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define EXIT_USAGE 2

/* CLEANUP(f) calls f on a pointer when it goes out of scope. DEFINE_CLEANUP allows that for f. */
#define CLEANUP(function) __attribute__((cleanup(function##_cleanup)))
#define DEFINE_CLEANUP(type, function)                                                             \
	static inline void function##_cleanup(__typeof__(type) *pointer)                           \
	{                                                                                          \
		if (*pointer)                                                                      \
			function(*pointer);                                                        \
	}                                                                                          \
	struct cleanup_needs_a_semicolon

#define AUTO_FREE __attribute__((cleanup(free_pointer)))
#define AUTO_CLOSE __attribute__((cleanup(close_descriptor)))
#define AUTO_FCLOSE CLEANUP(fclose)

DEFINE_CLEANUP(FILE *, fclose);

/* These two take the address of the variable, and leave NULL or -1 in it. */
void free_pointer(void *pointer);
void close_descriptor(int *fd);

/* Hands on what a cleanup would otherwise release. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline uint64_t min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/*
 * Allocation does not fail: out of memory, the process says so and exits. Whatever can grow with
 * other people's input either has a limit or runs in a worker.
 */
extern void (*before_dying_of_memory)(void); /* may be set; must not allocate */
void *must(void *allocated) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL for NULL */
void replace_text(char **slot, const char *text);
void fill_text(char *field, size_t size, const char *text); /* cuts, and pads with NULs */

#define NEW(type) ((type *)allocate(1, sizeof(type)))

/* Adds a zeroed element to an array that has only ever grown this way, and gives its address. */
#define APPEND(array, count)                                                                       \
	((array) = grow_array((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])
void *grow_array(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* qsort, for arrays that are NULL while empty. */
void sort_array(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));

static inline bool streq(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What follows the prefix, or NULL. */
static inline const char *startswith(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

const char *base_name(const char *path);

/*
 * Functions return a negative errno. One that knows more says so with `return fail(r, ...)`, and
 * whoever reports the failure asks error_text(r), which may itself be an argument of fail().
 */
void set_error(int error, const char *format, ...) PRINTF(2, 3);
const char *error_text(int error);

#define fail(error, ...)                                                                           \
	({                                                                                         \
		int error_ = (error);                                                              \
		set_error(error_, __VA_ARGS__);                                                    \
		error_;                                                                            \
	})

static inline int negative_errno(void)
{
	int error = -errno;

	return error < 0 ? error : -EIO;
}

/* As fail(), for a call that set errno; the message gets errno's text added. */
#define fail_errno(format, ...)                                                                    \
	fail(negative_errno(), format ": %s", ##__VA_ARGS__, strerror(errno))

bool signal_is_ignored(int number);

uint64_t draw_below(uint64_t limit); /* at random; 0 if the limit is */

/* Nanoseconds. The monotonic clock is the one that BPF and the side band use. */
uint64_t monotonic_now(void);
uint64_t boot_now(void); /* which also runs while the machine sleeps */
uint64_t wall_now(void);
