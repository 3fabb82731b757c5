/* SPDX-License-Identifier: BSD-2-Clause */
/* What every user-space file uses: the common C and POSIX headers, cleanup, memory and errors. */
#pragma once

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))

/* Embeds a file's text in the program. The Makefile must make the object depend on that file. */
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

/* CLEANUP(f) calls f on a pointer that goes out of scope. f needs a DEFINE_CLEANUP first. */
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

/* Gives a pointer's value and sets it to NULL, so that its cleanup does not release it. */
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
extern void (*before_dying_of_memory)(void); /* an optional hook, which must not allocate */
void *must(void *allocated) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *allocate_unset(size_t count, size_t size) __attribute__((returns_nonnull));
/* NOLINTBEGIN(readability-redundant-declaration): libiberty's demangler declares these too */
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* gives NULL for NULL */
/* NOLINTEND(readability-redundant-declaration) */
void replace_text(char **slot, const char *text);
void fill_text(char *field, size_t size, const char *text); /* cuts, and pads with NULs */

#define NEW(type) ((type *)allocate(1, sizeof(type)))

/* Adds a zeroed element to an array that has only ever grown this way, and gives its address. */
#define APPEND(array, count)                                                                       \
	((array) = grow_array((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])
void *grow_array(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Sorts as qsort does, but accepts an empty array that is NULL. */
void sort_array(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));

/* In sorted rows, the index of the first that `compare` does not put before the key. */
static inline size_t lower_bound(const void *rows, size_t count, size_t size, const void *key,
				 int (*compare)(const void *, const void *))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare((const char *)rows + middle * size, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Orders rows that begin with a uint64_t, such as an address or an offset. */
static inline int address_order(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* In rows that are sorted by address_order, the index of the first at or after an address. */
#define FIRST_FROM(rows, count, address)                                                           \
	lower_bound(rows, count, sizeof(*(rows)), &(uint64_t){ address }, address_order)

static inline bool streq(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Gives the text after the prefix, or NULL if the text does not start with it. */
static inline const char *startswith(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

const char *base_name(const char *path);

/*
 * A function that fails returns a negative errno. It can add a message with `return fail(r, ...)`.
 * Whoever reports the failure gets that from error_text(r), which may be an argument of fail().
 * Each thread keeps only its last message, and gives it out once; after that comes strerror's text.
 */
void set_error(int error, const char *format, ...) PRINTF(2, 3);
const char *error_text(int error);
void forget_error(int error);

#define fail(error, ...)                                                                           \
	({                                                                                         \
		int error_ = (error);                                                              \
		set_error(error_, __VA_ARGS__);                                                    \
		error_;                                                                            \
	})

/*
 * Gives a failure that has no message, such as a library's result. Any that may reach error_text
 * passes through here, or it could inherit the message of an ignored failure with the same number.
 */
static inline int plain_error(int error)
{
	forget_error(error);
	return error;
}

static inline int negative_errno(void)
{
	int error = -errno;

	return plain_error(error < 0 ? error : -EIO);
}

/* Fails with the errno that a call has just set, and adds errno's text to the message. */
#define fail_errno(format, ...)                                                                    \
	fail(negative_errno(), format ": %s", ##__VA_ARGS__, strerror(errno))

/* Starts a thread with all signals blocked, so that they go on reaching the main thread's loop. */
int thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

/* Runs `first` here and `second` in a thread, and waits for both. It fails if either does. */
int run_both(int (*first)(void *), void *first_argument, int (*second)(void *),
	     void *second_argument);

/* Waits up to `delay` nanoseconds for the semaphore, and gives whether it was posted. */
bool semaphore_wait(sem_t *semaphore, uint64_t delay);

bool signal_is_ignored(int number);

uint64_t draw_below(uint64_t limit); /* a random number below the limit; 0 if that is 0 */

static inline uint64_t nanoseconds_of(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* These give nanoseconds. BPF and perf's side-band events use the monotonic clock. */
uint64_t clock_now(clockid_t clock); /* gives 0 if the clock cannot be read */
uint64_t monotonic_now(void);
uint64_t boot_now(void); /* this clock also runs while the machine sleeps */
uint64_t wall_now(void);
