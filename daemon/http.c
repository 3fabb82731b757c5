/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http.h"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "daemon/daemon.h"
#include "daemon/metrics.h"
#include "daemon/pprof.h"
#include "daemon/visitors.h"
#include "lib/base/limit.h"
#include "lib/base/version.h"
#include "lib/worker/loop.h"

/*
 * A round of the server takes in newcomers, and gives each client one answer. A flood is slowed by
 * rests between rounds, so it gets ahead of nobody, not even of a scrape from its own address.
 */
#define NEWCOMERS_A_ROUND 256
#define CPU_SHARE_DIVISOR 10
#define SAVING_TIME (5 * SECOND) /* the share of this long can be spent at once */
#define REST (10 * MILLISECOND)

/* Those that were cut stay until the server's next round. */
#define MAX_CONNECTIONS (MAX_VISITORS + 2 * NEWCOMERS_A_ROUND)
#define CONNECTION_MEMORY ((size_t)(16 * KIB))

static void write_index(struct daemon *daemon, FILE *out)
{
	(void)daemon;
	fprintf(out, "brprofd %s\nThe metrics are at /metrics.\n", brprof_version);
}

static const struct route {
	const char *path;
	const char *type;
	void (*write)(struct daemon *daemon, FILE *out);
} routes[] = {
	{ "/", PLAIN_TEXT, write_index },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", metrics_write },
};

struct page {
	struct MHD_Response *response;
	size_t size;
};

struct http {
	struct daemon *daemon;
	struct MHD_Daemon *server;
	int listener;
	sd_event_source *arrivals, *io, *timer;
	struct visitors visitors;
	bool crowded;      /* the last round left newcomers waiting, who must not wake the loop */
	bool resumed;      /* a connection, since that round began */
	uint64_t clear_at; /* when the share will have paid for all rounds so far */

	/* Made once in a round of the server, however many ask. */
	struct page pages[LENGTH(routes)];
};

static struct visitor *visitor_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

/* Takes over the body. */
static struct page page_of(const char *type, void *body, size_t size)
{
	struct MHD_Response *response =
		must(MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE));

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	return (struct page){ response, size };
}

static enum MHD_Result send_page(struct MHD_Connection *connection, unsigned int status,
				 struct page page)
{
	struct visitor *visitor = visitor_of(connection);

	visitor->active_at = monotonic_now();
	visitor->unsent = page.size;
	visitor->waiting = false;
	return MHD_queue_response(connection, status, page.response);
}

bool http_same_address(struct MHD_Connection *a, struct MHD_Connection *b)
{
	return IN6_ARE_ADDR_EQUAL(&visitor_of(a)->address, &visitor_of(b)->address);
}

enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned int status,
			     const char *type, void *body, size_t size)
{
	struct page page = page_of(type, body, size);
	enum MHD_Result result;

	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(page.response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = send_page(connection, status, page);
	MHD_destroy_response(page.response);
	return result;
}

/* Takes over the text. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned int status,
			       const char *type, char *text)
{
	return http_respond(connection, status, type, text, strlen(text));
}

static struct page render(struct http *http, size_t route)
{
	char *text = NULL;
	size_t size;
	FILE *out;

	if (http->pages[route].response)
		return http->pages[route];

	out = must(open_memstream(&text, &size));
	routes[route].write(http->daemon, out);
	fclose(out);
	return http->pages[route] = page_of(routes[route].type, must(text), size);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	(void)version, (void)upload;
	if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
			       xstrdup("Only GET and HEAD are served.\n"));

	/* An answer to the first call, which has only the headers, would close the connection. */
	if (!*state || *upload_size) {
		*state = context;
		return *upload_size ? MHD_NO : MHD_YES;
	}

	if (streq(url, PPROF_PATH)) {
		visitor_of(connection)->waiting = true;
		return pprof_route_serve(((struct http *)context)->daemon->pprof, connection);
	}
	for (size_t i = 0; i < LENGTH(routes); i++)
		if (streq(url, routes[i].path))
			return send_page(connection, MHD_HTTP_OK, render(context, i));
	return respond(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
		       xstrdup("Not found; try /metrics.\n"));
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode why)
{
	struct visitor *visitor = visitor_of(connection);

	(void)context, (void)state;
	if (why != MHD_REQUEST_TERMINATED_COMPLETED_OK)
		return;
	visitor->unsent = 0;
	visitor->served = true;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **visitor,
			  enum MHD_ConnectionNotificationCode what)
{
	struct http *http = context;

	if (what == MHD_CONNECTION_NOTIFY_STARTED) {
		*visitor = visitors_admit(
			&http->visitors,
			MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	} else {
		visitors_remove(&http->visitors, *visitor);
	}
}

/*
 * The server itself would take ten a round, and a scrape could wait hundreds of rounds. Gives false
 * if there is no room or no descriptor for the next.
 */
static bool admit_newcomers(struct http *http)
{
	for (int i = 0; i < NEWCOMERS_A_ROUND; i++) {
		struct tcp_address peer = { .size = sizeof(peer.address) };
		struct sockaddr *address = (struct sockaddr *)&peer.address;
		int fd;

		if (http->visitors.count >= MAX_CONNECTIONS)
			return false;
		fd = accept4(http->listener, address, &peer.size, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd < 0)
			return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
		MHD_add_connection(http->server, fd, address, peer.size);
	}
	return true;
}

static void serve_round(struct http *http)
{
	http->crowded = !admit_newcomers(http);
	http->resumed = false;
	MHD_run(http->server);
	for (size_t i = 0; i < LENGTH(routes); i++)
		if (http->pages[i].response)
			MHD_destroy_response(TAKE(http->pages[i].response));
	visitors_bound_memory(&http->visitors);
}

/* For a listener, these two are the length of its queue and the most that it holds. */
static bool queue_is_nearly_full(int listener)
{
	struct tcp_info info = { 0 };

	getsockopt(listener, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info.tcpi_unacked > info.tcpi_sacked / 4 * 3;
}

static bool is_in_debt(const struct http *http)
{
	return http->clear_at > monotonic_now() + SAVING_TIME;
}

/* A full queue would turn everybody away, so the rounds that keep it from filling are free. */
static bool must_rest(const struct http *http)
{
	return is_in_debt(http) && !queue_is_nearly_full(http->listener);
}

static void pay(struct http *http, uint64_t cpu_time)
{
	if (is_in_debt(http))
		return;
	http->clear_at = max(http->clear_at, monotonic_now()) + cpu_time * CPU_SHARE_DIVISOR;
	limit_reached_times(LIMIT_HTTP_TIME, is_in_debt(http));
}

static int run(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;
	uint64_t began = thread_time();
	bool resting = must_rest(http);

	allowances_bill_turn(&http->daemon->allowances, NULL);
	if (!resting) {
		serve_round(http);
		pay(http, thread_time() - began);
		resting = must_rest(http);
	}

	sd_event_source_set_enabled(http->arrivals,
				    resting || http->crowded ? SD_EVENT_OFF : SD_EVENT_ON);
	sd_event_source_set_enabled(http->io, resting ? SD_EVENT_OFF : SD_EVENT_ON);
	if (resting || http->crowded)
		timer_set(http->timer, REST);
	else if (http->resumed)
		timer_set(http->timer, 0);
	else if (MHD_get_timeout(http->server, &milliseconds) == MHD_YES)
		timer_set(http->timer, milliseconds * MILLISECOND);
	return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	return run(context);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	return run(context);
}

void http_resume(struct http *http, struct MHD_Connection *connection)
{
	MHD_resume_connection(connection);
	http->resumed = true;
	timer_set(http->timer, 0);
}

DEFINE_CLEANUP(struct http *, http_free);

int http_open(struct daemon *daemon, int listener, struct http **result)
{
	CLEANUP(http_free) struct http *http = NEW(struct http);
	int r;

	http->daemon = daemon;
	http->listener = listener;
	http->server = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
		on_request, http, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned int)(VISITOR_PATIENCE / SECOND),
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection, http, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
		MHD_OPTION_END);
	if (!http->server)
		return fail(-EIO, "cannot start the HTTP server");

	r = timer_add(daemon->loop, &http->timer, on_timer, http);
	if (r >= 0)
		r = sd_event_add_io(
			daemon->loop, &http->io,
			MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
			EPOLLIN, on_io, http);
	if (r >= 0)
		r = sd_event_add_io(daemon->loop, &http->arrivals, listener, EPOLLIN, on_io, http);
	if (r < 0)
		return fail(r, "cannot serve HTTP: %s", error_text(r));

	timer_set(http->timer, 0);
	*result = TAKE(http);
	return 0;
}

void http_free(struct http *http)
{
	if (!http)
		return;

	sd_event_source_disable_unref(http->arrivals);
	sd_event_source_disable_unref(http->io);
	sd_event_source_disable_unref(http->timer);
	if (http->server)
		MHD_stop_daemon(http->server);
	free(http->visitors.items);
	free(http);
}

size_t http_connections(const struct http *http)
{
	return http->visitors.count;
}
