/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/pprof.h"

#include <poll.h>
#include <sys/epoll.h>

#include "daemon/daemon.h"
#include "daemon/http.h"
#include "lib/base/limit.h"
#include "lib/base/parse.h"
#include "lib/export/pprof.h"
#include "lib/profile/merge.h"
#include "lib/profile/selection.h"
#include "lib/worker/errand.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker.h"

#define MAX_SCRAPES 8
#define MAX_SCRAPES_OF_ADDRESS 4
#define MAX_SECONDS 300
#define DEFAULT_SECONDS "30" /* as Go's own route has it */
#define MAX_ROWS 1000000     /* of one window, which the daemon itself holds */

#define DRAIN_RETRY (25 * MILLISECOND)
#define PATIENCE_SECONDS 30 /* for the last names, and again for the worker */
#define WORKER_MEMORY GIB

/* A window begins and ends with a drain, and the daemon grants those only so often. */
enum stage {
	STAGE_OPENING,
	STAGE_COUNTING,
	STAGE_CLOSING,
	STAGE_NAMING,
	STAGE_PACKING,
};

struct scrape {
	struct daemon *daemon;
	struct MHD_Connection *connection; /* suspended; NULL while the slot is free */
	enum stage stage;
	sd_event_source *timer;
	uint64_t length;

	/* It takes the drains whose spans begin between these two, on the monotonic clock. */
	uint64_t opened_at;
	uint64_t closed_at;
	struct selection selection;

	struct errand packing;
	sd_event_source *input;
};

struct pprof_route {
	struct daemon *daemon;
	struct scrape scrapes[MAX_SCRAPES];
};

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned int status,
			      const char *reason)
{
	char *text = xasprintf("%s\n", reason);

	return http_respond(connection, status, PLAIN_TEXT, text, strlen(text));
}

static void release(struct scrape *scrape)
{
	http_resume(scrape->daemon->http, TAKE(scrape->connection));
	sd_event_source_set_enabled(scrape->timer, SD_EVENT_OFF);
	scrape->input = sd_event_source_disable_unref(scrape->input);
	errand_clear(&scrape->packing);
	profiles_clear(&scrape->selection.parts);
}

static void give_up(struct scrape *scrape, const char *reason)
{
	refuse(scrape->connection, MHD_HTTP_SERVICE_UNAVAILABLE, reason);
	release(scrape);
}

static int pack(void *context, struct buffer *packed)
{
	struct scrape *scrape = context;
	struct selection *selection = &scrape->selection;
	int r;

	r = worker_confine(WORKER_MEMORY, PATIENCE_SECONDS, true);
	if (r < 0)
		return r;

	/* A daemon that serves a recording has no drains. */
	if (!selection->parts.count) {
		struct window *window =
			&profiles_like(&selection->parts, &scrape->daemon->window)->window;

		window->start = wall_now() - scrape->length;
		window->duration = scrape->length;
	}
	selection_sum(selection);
	return pprof_pack_public(selection->sum, packed);
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct scrape *scrape = context;
	struct buffer *packed = &scrape->packing.result;
	int r = errand_read(&scrape->packing);

	(void)source, (void)fd, (void)events;
	if (r < 0) {
		give_up(scrape, error_text(r));
	} else if (r > 0) {
		http_respond(scrape->connection, MHD_HTTP_OK, "application/octet-stream",
			     TAKE(packed->data), packed->size);
		release(scrape);
	}
	return 0;
}

static void enter(struct scrape *scrape, enum stage stage, uint64_t delay)
{
	scrape->stage = stage;
	timer_set(scrape->timer, delay);
}

static void start_packing(struct scrape *scrape)
{
	int r = errand_start(&scrape->packing, pack, scrape);

	if (r >= 0)
		r = sd_event_add_io(scrape->daemon->loop, &scrape->input, scrape->packing.fd,
				    EPOLLIN, on_input, scrape);
	profiles_clear(&scrape->selection.parts);
	if (r < 0)
		give_up(scrape, error_text(r));
	else
		enter(scrape, STAGE_PACKING, PATIENCE_SECONDS * SECOND);
}

/* The drain may reach pprof_route_add before this returns, and end the stage or the scrape. */
static void seek_drain(struct scrape *scrape, uint64_t since, enum stage next, uint64_t delay)
{
	struct daemon *daemon = scrape->daemon;
	enum stage stage = scrape->stage;
	uint64_t began = monotonic_now();

	daemon_refresh(daemon);
	if (!scrape->connection || scrape->stage != stage)
		return;
	if (daemon->collector && daemon->refreshed_at < since)
		enter(scrape, stage, DRAIN_RETRY);
	else
		enter(scrape, next, delay - min(delay, monotonic_now() - began));
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct scrape *scrape = context;

	(void)source, (void)time;
	switch (scrape->stage) {
	case STAGE_OPENING:
		seek_drain(scrape, scrape->opened_at, STAGE_COUNTING, scrape->length);
		break;
	case STAGE_COUNTING:
		scrape->closed_at = monotonic_now();
		if (scrape->daemon->collector)
			enter(scrape, STAGE_CLOSING, 0);
		else
			start_packing(scrape);
		break;
	case STAGE_CLOSING:
		seek_drain(scrape, scrape->closed_at, STAGE_NAMING, PATIENCE_SECONDS * SECOND);
		break;
	case STAGE_NAMING:
	case STAGE_PACKING:
		give_up(scrape, "The profile took too long to make.");
	}
	return 0;
}

static size_t count_rows(const struct profile *profile)
{
	size_t rows = 0;

	FOR_EACH(const struct process, process, &profile->processes)
		rows += 1 + process->places.count + process->chains.count + process->stacks.count;
	return rows;
}

static void take_drain(struct scrape *scrape, const struct profile *profile)
{
	const struct window *window = &profile->window;
	uint64_t began = window->sequence, ended = began + (window->end - window->start);

	if (began >= scrape->opened_at && began < scrape->closed_at) {
		struct profile *sum = profiles_like(&scrape->selection.parts, window);

		profile_merge_stacks(sum, profile);
		if (count_rows(sum) > MAX_ROWS) {
			limit_reached(LIMIT_PPROF_ROWS);
			give_up(scrape, "That window has too many stacks; ask for fewer seconds.");
			return;
		}
	}
	if (ended >= scrape->closed_at)
		start_packing(scrape);
}

void pprof_route_add(struct pprof_route *route, const struct profile *profile)
{
	for (size_t i = 0; i < MAX_SCRAPES; i++)
		if (route->scrapes[i].connection && route->scrapes[i].stage != STAGE_PACKING)
			take_drain(&route->scrapes[i], profile);
}

/* The server does not watch a connection that is suspended. */
static bool has_hung_up(struct MHD_Connection *connection)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

static bool is_from(const struct scrape *scrape, struct MHD_Connection *client)
{
	return scrape->connection && http_same_address(scrape->connection, client);
}

/* A client that has only closed its sending side looks gone too, so it goes only for room. */
static struct scrape *find_room(struct pprof_route *route, struct MHD_Connection *client)
{
	size_t own = 0;

	for (size_t i = 0; i < MAX_SCRAPES; i++)
		own += is_from(&route->scrapes[i], client);

	for (size_t i = 0; i < MAX_SCRAPES && own < MAX_SCRAPES_OF_ADDRESS; i++)
		if (!route->scrapes[i].connection)
			return &route->scrapes[i];

	for (size_t i = 0; i < MAX_SCRAPES; i++)
		if ((own < MAX_SCRAPES_OF_ADDRESS || is_from(&route->scrapes[i], client)) &&
		    has_hung_up(route->scrapes[i].connection)) {
			give_up(&route->scrapes[i], "Another request needed the room.");
			return &route->scrapes[i];
		}
	return NULL;
}

enum MHD_Result pprof_route_serve(struct pprof_route *route, struct MHD_Connection *connection)
{
	const char *asked =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	struct scrape *scrape;
	uint64_t length;

	if (!route->daemon->config.pprof)
		return refuse(connection, MHD_HTTP_NOT_FOUND,
			      "This route is off; 'pprof = yes' under [server] turns it on.");
	if (parse_duration(asked ?: DEFAULT_SECONDS, SECOND, MAX_SECONDS * SECOND, &length) < 0 ||
	    length % SECOND) {
		AUTO_FREE char *reason =
			xasprintf("seconds must be a whole number from 1 to %d.", MAX_SECONDS);

		return refuse(connection, MHD_HTTP_BAD_REQUEST, reason);
	}

	scrape = find_room(route, connection);
	limit_reached_times(LIMIT_PPROF_REQUESTS, !scrape);
	if (!scrape)
		return refuse(connection, MHD_HTTP_TOO_MANY_REQUESTS,
			      "Too many profiles are being taken at once.");

	MHD_suspend_connection(connection);
	scrape->connection = connection;
	scrape->length = length;
	scrape->opened_at = monotonic_now();
	scrape->closed_at = UINT64_MAX;
	enter(scrape, STAGE_OPENING, 0);
	return MHD_YES;
}

DEFINE_CLEANUP(struct pprof_route *, pprof_route_free);

int pprof_route_new(struct daemon *daemon, struct pprof_route **result)
{
	CLEANUP(pprof_route_free) struct pprof_route *route = NEW(struct pprof_route);

	route->daemon = daemon;
	for (struct scrape *scrape = route->scrapes; scrape < route->scrapes + MAX_SCRAPES;
	     scrape++) {
		int r = timer_add(daemon->loop, &scrape->timer, on_timer, scrape);

		if (r < 0)
			return r;
		scrape->daemon = daemon;
	}
	*result = TAKE(route);
	return 0;
}

void pprof_route_free(struct pprof_route *route)
{
	if (!route)
		return;

	for (size_t i = 0; i < MAX_SCRAPES; i++) {
		if (route->scrapes[i].connection)
			release(&route->scrapes[i]);
		sd_event_source_disable_unref(route->scrapes[i].timer);
	}
	free(route);
}
