/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http.h"

#include <sys/epoll.h>

#include "daemon/daemon.h"
#include "daemon/metrics.h"
#include "daemon/pprof.h"
#include "lib/base/loop.h"

#define MAX_CONNECTIONS 1024U
#define IDLE_SECONDS 30U
#define CONNECTION_MEMORY ((size_t)(16 * KIB))

struct http {
	struct daemon *daemon;
	struct MHD_Daemon *server;
	sd_event_source *io, *timer;
};

static void write_index(struct daemon *daemon, FILE *out)
{
	(void)daemon;
	fputs("brprofd " VERSION "\nThe metrics are at /metrics.\n", out);
}

static const struct route {
	const char *path;
	const char *type;
	void (*write)(struct daemon *daemon, FILE *out);
} routes[] = {
	{ "/", PLAIN_TEXT, write_index },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", metrics_write },
};

enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned int status,
			     const char *type, void *body, size_t size)
{
	struct MHD_Response *response =
		must(MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE));
	enum MHD_Result result;

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

/* Takes over the text. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned int status,
			       const char *type, char *text)
{
	return http_respond(connection, status, type, text, strlen(text));
}

static char *render(struct http *http, const struct route *route)
{
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	route->write(http->daemon, out);
	fclose(out);
	return must(text);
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

	if (same_text(url, PPROF_PATH))
		return pprof_route_serve(((struct http *)context)->daemon->pprof, connection);
	for (size_t i = 0; i < LENGTH(routes); i++)
		if (same_text(url, routes[i].path))
			return respond(connection, MHD_HTTP_OK, routes[i].type,
				       render(context, &routes[i]));
	return respond(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
		       copy_text("Not found; try /metrics.\n"));
}

static int run(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;

	MHD_run(http->server);
	if (MHD_get_timeout(http->server, &milliseconds) == MHD_YES)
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
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		CONNECTION_MEMORY, MHD_OPTION_END);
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

	run(http);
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
	free(http);
}
