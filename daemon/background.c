/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/background.h"

#include <sys/epoll.h>

static void finish(struct background *background, int result)
{
	AUTO_BUFFER struct buffer bytes = background->errand.result;

	background->errand.result = (struct buffer){ 0 };
	background_cancel(background);
	background->done(result, &bytes, background->context);
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct background *background = context;
	int r = errand_read(&background->errand);

	(void)source, (void)fd, (void)events;
	if (r != 0)
		finish(background, r < 0 ? r : 0);
	return 0;
}

static int on_timeout(sd_event_source *source, uint64_t time, void *context)
{
	struct background *background = context;

	(void)source, (void)time;
	finish(background, fail(-ETIMEDOUT, "%s took over %llu s", background->what,
				background->patience / SECOND));
	return 0;
}

static int watch(struct background *background, sd_event *loop)
{
	int r = timer_add(loop, &background->timer, on_timeout, background);

	if (r < 0)
		return r;
	timer_set(background->timer, background->patience);
	return sd_event_add_io(loop, &background->input, background->errand.fd, EPOLLIN, on_input,
			       background);
}

int background_start(struct background *background, sd_event *loop)
{
	int r;

	background_cancel(background);
	r = errand_start(&background->errand, background->work, background->context);
	if (r < 0)
		return r;

	r = watch(background, loop);
	if (r < 0)
		background_cancel(background);
	return r;
}

void background_cancel(struct background *background)
{
	background->input = sd_event_source_disable_unref(background->input);
	background->timer = sd_event_source_disable_unref(background->timer);
	errand_clear(&background->errand);
}
