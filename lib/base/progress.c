/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/progress.h"

#include <stdatomic.h>
#include <sys/ioctl.h>
#include <termios.h>

#define QUIET_TIME SECOND
#define REDRAW_TIME (250 * MILLISECOND)
#define TEXT_SIZE 160
#define USUAL_COLUMNS 80

#define ERASE_REST "\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define GO_TO_COLUMN "\033[%dG"

/* The lock of stderr guards all but `done`. The C library frees that lock in a forked child. */
static struct {
	pid_t owner; /* 0 while there is no thread */
	pthread_t thread;
	sem_t stop;
	enum progress_place place;
	uint64_t started_at;
	char stage[TEXT_SIZE];
	uint64_t total;
	_Atomic uint64_t done;
	int column; /* where the line on the screen begins, from 1; 0 if there is none */
} progress;

/* The terminal is not free if a pager, an editor or a password prompt has changed its modes. */
static bool terminal_is_free(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	struct termios modes;

	return (foreground < 0 || foreground == getpgrp()) &&
	       tcgetattr(STDERR_FILENO, &modes) == 0 && modes.c_lflag & ICANON &&
	       modes.c_lflag & ECHO;
}

static void put(int column, const char *text, int length)
{
	if (progress.place == PROGRESS_MARGIN)
		fprintf(stderr, SAVE_CURSOR GO_TO_COLUMN "%.*s" ERASE_REST RESTORE_CURSOR, column,
			length, text);
	else
		fprintf(stderr, "\r%.*s" ERASE_REST, length, text);
	progress.column = length ? column : 0;
}

static void draw(void)
{
	uint64_t seconds = (monotonic_now() - progress.started_at) / SECOND;
	char text[2 * TEXT_SIZE], percent[16] = "";
	struct winsize size = { 0 };
	int length, room;

	if (progress.total)
		snprintf(percent, sizeof(percent), ", %.0f%%",
			 100.0 * (double)min(progress.done, progress.total) /
				 (double)progress.total);
	length = snprintf(text, sizeof(text), "[%u:%02u] %s%s", (unsigned int)(seconds / 60),
			  (unsigned int)(seconds % 60), progress.stage, percent);

	/* The last column stays empty, as a line that wraps cannot be taken back. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	room = (size.ws_col ?: USUAL_COLUMNS) - 1;
	length = (int)min(length, room);
	if (progress.column && progress.column < room - length + 1 &&
	    progress.place == PROGRESS_MARGIN)
		put(progress.column, "", 0);
	put(room - length + 1, text, length);
}

static void *keep_drawing(void *unused)
{
	for (uint64_t delay = QUIET_TIME; !semaphore_wait(&progress.stop, delay);
	     delay = REDRAW_TIME) {
		flockfile(stderr);
		if (*progress.stage && terminal_is_free())
			draw();
		funlockfile(stderr);
	}
	return unused;
}

void progress_start(enum progress_place place)
{
	struct stat output;

	if (progress.owner || !isatty(STDERR_FILENO) || streq(getenv("TERM"), "dumb"))
		return;

	/* If the output is a pipe, keep to the margin: its reader may write to the terminal too. */
	progress.place = fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode)
				 ? PROGRESS_MARGIN
				 : place;
	progress.started_at = monotonic_now();
	sem_init(&progress.stop, 0, 0);

	if (thread_start(&progress.thread, keep_drawing, NULL) == 0)
		progress.owner = getpid();
	atexit(progress_stop);
}

void progress_stop(void)
{
	if (progress.owner != getpid())
		return;

	sem_post(&progress.stop);
	pthread_join(progress.thread, NULL);
	progress_erase();
	progress.owner = 0;
}

void progress_stage(uint64_t total, const char *format, ...)
{
	va_list arguments;

	flockfile(stderr);
	va_start(arguments, format);
	vsnprintf(progress.stage, sizeof(progress.stage), format, arguments);
	va_end(arguments);
	progress.total = total;
	progress.done = 0;
	funlockfile(stderr);
}

/* Only one thread adds progress, so no locked instruction is needed. */
void progress_advance(uint64_t amount)
{
	atomic_store_explicit(&progress.done, progress.done + amount, memory_order_relaxed);
}

void progress_erase(void)
{
	if (progress.column)
		put(progress.column, "", 0);
}
