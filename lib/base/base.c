/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/base.h"

#include <sys/random.h>

#define ERROR_TEXT_SIZE 1024

static _Thread_local struct {
	int error;
	char text[ERROR_TEXT_SIZE];
} last_failure;

void (*before_dying_of_memory)(void);

void free_pointer(void *pointer)
{
	free(*(void **)pointer);
	*(void **)pointer = NULL;
}

void close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
}

void *must(void *allocated)
{
	if (!allocated) {
		if (before_dying_of_memory)
			before_dying_of_memory();
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		_exit(EXIT_FAILURE);
	}
	return allocated;
}

void *allocate(size_t count, size_t size)
{
	return must(calloc(count ?: 1, size));
}

void *allocate_unset(size_t count, size_t size)
{
	return must(reallocarray(NULL, count ?: 1, size));
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return must(text);
}

char *xstrdup(const char *text)
{
	return text ? must(strdup(text)) : NULL;
}

void replace_text(char **slot, const char *text)
{
	char *old = *slot;

	*slot = xstrdup(text);
	free(old);
}

void fill_text(char *field, size_t size, const char *text)
{
	size_t length = text ? strnlen(text, size - 1) : 0;

	memmove(field, text ?: "", length);
	memset(field + length, 0, size - length);
}

/* An array's capacity is its count rounded up to a power of two, so it need not be stored. */
void *grow_array(void *array, size_t count, size_t size)
{
	if ((count & (count - 1)) == 0)
		array = must(reallocarray(array, count ? 2 * count : 1, size));
	memset((char *)array + count * size, 0, size);
	return array;
}

void sort_array(void *array, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(array, count, size, compare);
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void set_error(int error, const char *format, ...)
{
	char text[ERROR_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	memcpy(last_failure.text, text, sizeof(text));
	last_failure.error = error;
}

void forget_error(int error)
{
	if (error == last_failure.error)
		last_failure.error = 0;
}

const char *error_text(int error)
{
	if (error != last_failure.error)
		return strerror(-error);

	/* Forget the message, so that a later failure with this errno does not inherit it. */
	forget_error(error);
	return last_failure.text;
}

int thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error ? fail(-error, "cannot start a thread: %s", strerror(error)) : 0;
}

struct side_run {
	int (*run)(void *argument);
	void *argument;
	int result;
	char *message;
};

static void *run_aside(void *context)
{
	struct side_run *side = context;

	side->result = side->run(side->argument);
	if (side->result < 0)
		side->message = xstrdup(error_text(side->result));
	return NULL;
}

int run_both(int (*first)(void *), void *first_argument, int (*second)(void *),
	     void *second_argument)
{
	struct side_run side = { .run = second, .argument = second_argument };
	AUTO_FREE char *message = NULL;
	pthread_t thread;
	int r;

	r = thread_start(&thread, run_aside, &side);
	if (r < 0)
		return r;

	r = first(first_argument);
	pthread_join(thread, NULL);
	message = side.message;
	if (r < 0)
		return r;
	return side.result < 0 ? fail(side.result, "%s", message) : 0;
}

bool semaphore_wait(sem_t *semaphore, uint64_t delay)
{
	uint64_t end = monotonic_now() + delay;
	struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };

	while (sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) < 0)
		if (errno != EINTR)
			return false;
	return true;
}

bool signal_is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

uint64_t clock_now(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return nanoseconds_of(time);
}

uint64_t monotonic_now(void)
{
	return clock_now(CLOCK_MONOTONIC);
}

uint64_t boot_now(void)
{
	return clock_now(CLOCK_BOOTTIME);
}

uint64_t wall_now(void)
{
	return clock_now(CLOCK_REALTIME);
}

uint64_t draw_below(uint64_t limit)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_INSECURE) != sizeof(number))
		number = monotonic_now();
	return number % max(limit, 1);
}
