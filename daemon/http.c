/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http.h"

#include <sys/epoll.h>

#include "daemon/daemon.h"
#include "daemon/metrics.h"
#include "daemon/pprof.h"
#include "daemon/visitors.h"
#include "lib/base/loop.h"
#include "lib/base/version.h"

/* Those that were cut stay until the server's next round. */
#define MAX_CONNECTIONS (MAX_VISITORS + 64)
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
	sd_event_source *io, *timer;
	struct visitors visitors;
	bool closed_one;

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
	if (!same_text(method, MHD_HTTP_METHOD_GET) && !same_text(method, MHD_HTTP_METHOD_HEAD))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
			       copy_text("Only GET and HEAD are served.\n"));

	/* An answer to the first call, which has only the headers, would close the connection. */
	if (!*state || *upload_size) {
		*state = context;
		return *upload_size ? MHD_NO : MHD_YES;
	}

	if (same_text(url, PPROF_PATH)) {
		visitor_of(connection)->waiting = true;
		return pprof_route_serve(((struct http *)context)->daemon->pprof, connection);
	}
	for (size_t i = 0; i < LENGTH(routes); i++)
		if (same_text(url, routes[i].path))
			return send_page(connection, MHD_HTTP_OK, render(context, i));
	return respond(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
		       copy_text("Not found; try /metrics.\n"));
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
		http->closed_one = true;
	}
}

static int run(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;

	allowances_bill_turn(&http->daemon->allowances, NULL);
	http->closed_one = false;
	MHD_run(http->server);
	for (size_t i = 0; i < LENGTH(routes); i++)
		if (http->pages[i].response)
			MHD_destroy_response(TAKE(http->pages[i].response));
	visitors_bound_memory(&http->visitors);

	/* A server that was full listens again only in its next round. */
	if (http->closed_one)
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
	timer_set(http->timer, 0);
}

DEFINE_CLEANUP(struct http *, http_free);

int http_open(struct daemon *daemon, int listener, struct http **result)
{
	CLEANUP(http_free) struct http *http = NEW(struct http);
	int r;

	http->daemon = daemon;
	http->server = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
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
