/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http/pprof.h"

#include <poll.h>
#include <sched.h>

#include "lib/base/limit.h"
#include "lib/base/parse.h"
#include "lib/export/pprof.h"
#include "lib/naming/go_lines.h"
#include "lib/profile/merge.h"
#include "lib/profile/selection.h"
#include "lib/profile/whole_traces.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"
#include "lib/worker/sandbox.h"

#define MAX_SCRAPES 8
#define MAX_SCRAPES_OF_ADDRESS 4
#define MAX_SECONDS 300
#define DEFAULT_SECONDS "30" /* the default of Go's net/http/pprof */
#define MAX_ROWS 1000000     /* bounds one request's window, which the daemon holds */

#define DRAIN_RETRY (25 * MILLISECOND)
#define PATIENCE_SECONDS 30         /* the wait for the last names, and again for the worker */
#define LINES_PATIENCE (2 * SECOND) /* Parca waits 3 s longer than the window */
#define WORKER_MEMORY GIB

/* A request's window begins and ends with a drain, for which it may have to wait. */
enum stage {
	STAGE_OPENING,
	STAGE_COUNTING,
	STAGE_CLOSING,
	STAGE_NAMING,
	STAGE_LINES,
	STAGE_PACKING,
};

struct scrape {
	struct http *http;
	struct sampler *sampler;
	struct MHD_Connection *connection; /* suspended; NULL while the slot is free */
	enum stage stage;
	sd_event_source *timer;
	uint64_t length;

	/* The window holds the drains that begin between these times on the monotonic clock. */
	uint64_t opened_at;
	uint64_t closed_at;
	struct selection selection;

	struct buffer lines;
	struct job worker; /* it reads the lines of Go programs, and then it packs */
};

struct pprof_route {
	struct sampler *sampler;
	struct scrape scrapes[MAX_SCRAPES];
};

static void release(struct scrape *scrape)
{
	http_resume(scrape->http, TAKE(scrape->connection));
	sd_event_source_set_enabled(scrape->timer, SD_EVENT_OFF);
	job_cancel(&scrape->worker);
	buffer_clear(&scrape->lines);
	profiles_clear(&scrape->selection.parts);
}

static void give_up(struct scrape *scrape, const char *reason)
{
	http_refuse(scrape->connection, MHD_HTTP_SERVICE_UNAVAILABLE, reason);
	release(scrape);
}

static int pack(void *context, struct buffer *packed)
{
	struct scrape *scrape = context;
	struct selection *selection = &scrape->selection;
	int r;

	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	r = worker_confine(WORKER_MEMORY, PATIENCE_SECONDS, true);
	if (r < 0)
		return r;

	/* With no drain, as under --replay, answer with an empty profile that names the source. */
	if (!selection->parts.count) {
		struct window *window =
			&profiles_like(&selection->parts, sampler_window(scrape->sampler))->window;

		window->start = wall_now() - scrape->length;
		window->duration = scrape->length;
	}
	selection_sum(selection);
	go_lines_apply(selection->sum, &scrape->lines);
	return pprof_pack_public(selection->sum, packed);
}

static void on_packed(void *context, int result, struct buffer *packed)
{
	struct scrape *scrape = context;

	overhead_exempt_turn(&scrape->sampler->overhead);
	if (result < 0) {
		give_up(scrape, error_text(result));
		return;
	}
	http_respond(scrape->connection, MHD_HTTP_OK, "application/octet-stream",
		     TAKE(packed->data), packed->size);
	release(scrape);
}

static void enter(struct scrape *scrape, enum stage stage, uint64_t delay)
{
	scrape->stage = stage;
	timer_set(scrape->timer, delay);
}

static void start_packing(struct scrape *scrape)
{
	int r;

	job_cancel(&scrape->worker);
	scrape->worker = (struct job){
		.what = "packing the profile",
		.loop = scrape->sampler->loop,
		.done = on_packed,
		.context = scrape,
		.cpu_time = &exempt_cpu_time,
	};
	r = job_start_answer(&scrape->worker, pack, scrape);
	profiles_clear(&scrape->selection.parts);
	if (r < 0)
		give_up(scrape, error_text(r));
	else
		enter(scrape, STAGE_PACKING, PATIENCE_SECONDS * SECOND);
}

static void on_lines_read(void *context, int result, struct buffer *lines)
{
	struct scrape *scrape = context;

	overhead_exempt_turn(&scrape->sampler->overhead);
	if (result >= 0)
		put_bytes(&scrape->lines, lines->data, lines->size);
	start_packing(scrape);
}

/* `go build -pgo` needs lines. If they cannot be read in time, the profile goes without. */
static void close_window(struct scrape *scrape)
{
	struct profiles *parts = &scrape->selection.parts;

	scrape->worker = (struct job){
		.what = "reading the lines of Go programs",
		.loop = scrape->sampler->loop,
		.done = on_lines_read,
		.context = scrape,
		.cpu_time = &exempt_cpu_time,
	};
	if (go_lines_wanted(parts) && job_start_answer(&scrape->worker, go_lines_read, parts) >= 0)
		enter(scrape, STAGE_LINES, LINES_PATIENCE);
	else
		start_packing(scrape);
}

/*
 * Asks for a drain, and enters the next stage once there has been one after `since`. The drain may
 * reach pprof_route_add before this returns, and end the stage or the scrape.
 */
static void seek_drain(struct scrape *scrape, uint64_t since, enum stage next, uint64_t delay)
{
	struct sampler *sampler = scrape->sampler;
	enum stage stage = scrape->stage;
	uint64_t began = monotonic_now();

	sampler_refresh(sampler);
	if (!scrape->connection || scrape->stage != stage)
		return;
	if (sampler->collector && sampler->drained_at < since)
		enter(scrape, stage, DRAIN_RETRY);
	else
		enter(scrape, next, delay - min(delay, monotonic_now() - began));
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct scrape *scrape = context;

	(void)source, (void)time;
	overhead_exempt_turn(&scrape->sampler->overhead);
	switch (scrape->stage) {
	case STAGE_OPENING:
		seek_drain(scrape, scrape->opened_at, STAGE_COUNTING, scrape->length);
		break;
	case STAGE_COUNTING:
		scrape->closed_at = monotonic_now();
		if (scrape->sampler->collector)
			enter(scrape, STAGE_CLOSING, 0);
		else
			close_window(scrape);
		break;
	case STAGE_CLOSING:
		seek_drain(scrape, scrape->closed_at, STAGE_NAMING, PATIENCE_SECONDS * SECOND);
		break;
	case STAGE_LINES:
		start_packing(scrape);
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

/* Keeps the traces of all programs within TRACES_IN_ANSWER, and takes none from the small ones. */
static void bound_traces(struct profile *profile)
{
	for (uint32_t limit = TRACES_IN_PROFILE; limit; limit /= 2) {
		size_t traces = 0;

		FOR_EACH(const struct process, process, &profile->processes)
			traces += process->traces.count;
		if (traces <= TRACES_IN_ANSWER)
			return;
		whole_traces_bound(profile, limit);
	}
}

static void take_drain(struct scrape *scrape, const struct profile *profile)
{
	const struct window *window = &profile->window;
	uint64_t began = window->monotonic_start, ended = began + (window->end - window->start);

	if (began >= scrape->opened_at && began < scrape->closed_at) {
		struct profile *sum = profiles_like(&scrape->selection.parts, window);

		profile_merge_stacks(sum, profile);
		bound_traces(sum);
		if (count_rows(sum) > MAX_ROWS) {
			limit_reached(LIMIT_PPROF_ROWS);
			give_up(scrape, "That window has too many stacks; ask for fewer seconds.");
			return;
		}
	}
	if (ended >= scrape->closed_at)
		close_window(scrape);
}

void pprof_route_add(struct pprof_route *route, const struct profile *profile)
{
	uint64_t began = thread_cpu_time();

	for (size_t i = 0; i < MAX_SCRAPES; i++)
		if (route->scrapes[i].connection && route->scrapes[i].stage < STAGE_LINES)
			take_drain(&route->scrapes[i], profile);
	overhead_exempt_since(&route->sampler->overhead, began);
}

/* libmicrohttpd does not notice when the client of a suspended connection hangs up. */
static bool has_hung_up(struct MHD_Connection *connection)
{
	int fd = libmicrohttpd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd;

	return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

static bool is_from(const struct scrape *scrape, struct MHD_Connection *client)
{
	return scrape->connection && http_same_address(scrape->connection, client);
}

/*
 * A client that has only closed its sending side also seems to have hung up, so such a request is
 * dropped only when its slot is needed.
 */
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

static enum MHD_Result serve(struct MHD_Connection *connection, void *context)
{
	struct pprof_route *route = context;
	const char *asked =
		libmicrohttpd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	struct scrape *scrape;
	uint64_t length;

	if (!route->sampler->config->pprof)
		return http_refuse(connection, MHD_HTTP_NOT_FOUND,
				   "This route is off; 'pprof = yes' under [server] turns it on.");
	if (parse_duration(asked ?: DEFAULT_SECONDS, SECOND, MAX_SECONDS * SECOND, &length) < 0 ||
	    length % SECOND) {
		AUTO_FREE char *reason =
			xasprintf("seconds must be a whole number from 1 to %d.", MAX_SECONDS);

		return http_refuse(connection, MHD_HTTP_BAD_REQUEST, reason);
	}

	scrape = find_room(route, connection);
	limit_reached_times(LIMIT_PPROF_REQUESTS, !scrape);
	if (!scrape)
		return http_refuse(connection, MHD_HTTP_TOO_MANY_REQUESTS,
				   "Too many profiles are being taken at once.");

	libmicrohttpd.suspend_connection(connection);
	scrape->connection = connection;
	scrape->length = length;
	scrape->opened_at = monotonic_now();
	scrape->closed_at = UINT64_MAX;
	enter(scrape, STAGE_OPENING, 0);
	return MHD_YES;
}

DEFINE_CLEANUP(struct pprof_route *, pprof_route_free);

int pprof_route_new(struct http *http, struct sampler *sampler, struct pprof_route **result)
{
	CLEANUP(pprof_route_free) struct pprof_route *route = NEW(struct pprof_route);

	route->sampler = sampler;
	for (struct scrape *scrape = route->scrapes; scrape < route->scrapes + MAX_SCRAPES;
	     scrape++) {
		int r = timer_add(sampler->loop, &scrape->timer, on_timer, scrape);

		if (r < 0)
			return r;
		scrape->http = http;
		scrape->sampler = sampler;
	}
	http_add_route(http, (struct http_route){ .path = "/debug/pprof/profile",
						  .serve = serve,
						  .context = route });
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
