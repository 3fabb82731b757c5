/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/sampling/loader.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "lib/worker/loop.h"

struct loader {
	sd_event *loop;
	struct load *waiting;
	struct load *current; /* the load in progress; NULL if there is none or it was cancelled */
	int done_fd;
	sd_event_source *done;
	bool busy;
	bool threaded;
	pthread_t thread;

	/* Only the thread uses these fields while `busy` is set. */
	struct collector_settings settings;
	struct collector *collector;
	int result;
	char *error;
};

static void *run(void *context)
{
	struct loader *loader = context;

	loader->result = collector_load(&loader->settings, &loader->collector);
	replace_text(&loader->error, loader->result < 0 ? error_text(loader->result) : NULL);
	eventfd_write(loader->done_fd, 1);
	return NULL;
}

static void start_next(struct loader *loader)
{
	int error;

	if (loader->busy || !loader->waiting)
		return;

	loader->current = loader->waiting;
	loader->waiting = loader->current->next;
	loader->settings = loader->current->settings;
	loader->busy = true;

	error = pthread_create(&loader->thread, NULL, run, loader);
	loader->threaded = !error;
	if (error) {
		loader->result = -error;
		replace_text(&loader->error, "cannot start a thread to load BPF in");
		eventfd_write(loader->done_fd, 1);
	}
}

static void await_thread(struct loader *loader)
{
	if (loader->threaded)
		pthread_join(loader->thread, NULL);
	loader->busy = loader->threaded = false;
}

static void deliver(struct loader *loader)
{
	CLEANUP(collector_free) struct collector *collector = TAKE(loader->collector);
	struct load *load = TAKE(loader->current);
	int r;

	if (!load)
		return;

	r = loader->result < 0 ? fail(loader->result, "%s", loader->error)
			       : collector_join(collector, loader->loop);
	load->loaded(r < 0 ? NULL : TAKE(collector), r, load->context);
}

static int on_done(sd_event_source *source, int fd, uint32_t events, void *context)
{
	eventfd_t count;

	(void)source, (void)events;
	if (eventfd_read(fd, &count) < 0)
		return 0;
	await_thread(context);
	deliver(context);
	start_next(context);
	return 0;
}

void loader_submit(struct loader *loader, struct load *load)
{
	struct load **last = &loader->waiting;

	while (*last)
		last = &(*last)->next;
	*last = load;
	load->next = NULL;
	start_next(loader);
}

void loader_cancel(struct loader *loader, struct load *load)
{
	struct load **link = &loader->waiting;

	while (*link && *link != load)
		link = &(*link)->next;
	if (*link)
		*link = load->next;
	if (loader->current == load)
		loader->current = NULL;
}

DEFINE_CLEANUP(struct loader *, loader_free);

int loader_new(sd_event *loop, struct loader **result)
{
	CLEANUP(loader_free) struct loader *loader = NEW(struct loader);
	int r;

	loader->loop = loop;
	loader->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loader->done_fd < 0)
		return fail_errno("cannot make an eventfd");
	r = loop_on_input(loop, &loader->done, loader->done_fd, on_done, loader);
	if (r < 0)
		return r;

	*result = TAKE(loader);
	return 0;
}

void loader_free(struct loader *loader)
{
	if (!loader)
		return;

	await_thread(loader);
	collector_free(loader->collector);
	sd_event_source_disable_unref(loader->done);
	close_descriptor(&loader->done_fd);
	free(loader->error);
	free(loader);
}
