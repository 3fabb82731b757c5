/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/worker/loop.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#define TIMER_ACCURACY MILLISECOND

int loop_new(sd_event **loop)
{
	struct rlimit files;
	int r;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	r = sd_event_new(loop);
	return r < 0 ? fail(r, "cannot make an event loop: %s", strerror(-r)) : 0;
}

int loop_run_until(sd_event *loop, const bool *over)
{
	while (!*over) {
		int r = sd_event_run(loop, UINT64_MAX);

		if (r < 0)
			return fail(r, "the event loop failed: %s", strerror(-r));
	}
	return 0;
}

int loop_on_signal(sd_event *loop, int signal, sd_event_signal_handler_t handler, void *context)
{
	sigset_t signals;
	int r;

	sigemptyset(&signals);
	sigaddset(&signals, signal);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	r = sd_event_add_signal(loop, NULL, signal, handler, context);
	return r < 0 ? fail(r, "cannot wait for signal %d: %s", signal, strerror(-r)) : 0;
}

int loop_on_input(sd_event *loop, sd_event_source **source, int fd, sd_event_io_handler_t handler,
		  void *context)
{
	int r = sd_event_add_io(loop, source, fd, EPOLLIN, handler, context);

	return r < 0 ? fail(r, "cannot wait for a descriptor: %s", strerror(-r)) : 0;
}

int timer_add(sd_event *loop, sd_event_source **timer, sd_event_time_handler_t handler,
	      void *context)
{
	int r = sd_event_add_time(loop, timer, CLOCK_MONOTONIC, UINT64_MAX,
				  TIMER_ACCURACY / MICROSECOND, handler, context);

	return r < 0 ? fail(r, "cannot make a timer: %s", strerror(-r)) : 0;
}

void timer_set(sd_event_source *timer, uint64_t delay)
{
	sd_event_source_set_time(timer, (monotonic_now() + delay) / MICROSECOND);
	sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}
