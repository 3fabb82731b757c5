/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/http/http.h"

#include "daemon/config/listeners.h"
#include "daemon/http/clients.h"
#include "lib/base/version.h"
#include "lib/worker/loop.h"

/* One round of the server accepts this many connections, and gives each client one answer. */
#define ACCEPTS_PER_ROUND 256
#define ACCEPT_RETRY (10 * MILLISECOND)

/* Connections that were cut stay open until the server's next round, so it needs spare room. */
#define MAX_CONNECTIONS (MAX_HTTP_CLIENTS + 2 * ACCEPTS_PER_ROUND)
#define CONNECTION_MEMORY ((size_t)(16 * KIB))

struct libmicrohttpd libmicrohttpd = LAZY_UNLOADED(libmicrohttpd, MHD_FUNCTIONS);

struct page {
	struct MHD_Response *response;
	size_t size;
};

struct route {
	struct http_route spec;
	struct page page; /* written once in a round of the server, however many clients ask */
};

struct http {
	struct overhead *overhead;
	struct service_counts *counts;
	struct MHD_Daemon *server;
	int listener;
	sd_event_source *arrivals, *io, *timer;
	struct http_clients clients;
	bool resumed; /* a connection was resumed since the last round began */
	struct route *routes;
	size_t route_count;
};

static struct http_client *client_of(struct MHD_Connection *connection)
{
	return libmicrohttpd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

/* Makes a page, which takes over the body. */
static struct page page_of(const char *type, void *body, size_t size)
{
	struct MHD_Response *response =
		must(libmicrohttpd.create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE));

	libmicrohttpd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	libmicrohttpd.add_response_header(response, "X-Content-Type-Options", "nosniff");
	return (struct page){ response, size };
}

static enum MHD_Result send_page(struct MHD_Connection *connection, unsigned int status,
				 struct page page)
{
	struct http_client *client = client_of(connection);

	client->active_at = monotonic_now();
	client->unsent = page.size;
	client->waiting = false;
	return libmicrohttpd.queue_response(connection, status, page.response);
}

bool http_same_address(struct MHD_Connection *a, struct MHD_Connection *b)
{
	return IN6_ARE_ADDR_EQUAL(&client_of(a)->address, &client_of(b)->address);
}

enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned int status,
			     const char *type, void *body, size_t size)
{
	struct page page = page_of(type, body, size);
	enum MHD_Result result;

	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		libmicrohttpd.add_response_header(page.response, MHD_HTTP_HEADER_ALLOW,
						  "GET, HEAD");
	result = send_page(connection, status, page);
	libmicrohttpd.destroy_response(page.response);
	return result;
}

enum MHD_Result http_refuse(struct MHD_Connection *connection, unsigned int status,
			    const char *reason)
{
	char *text = xasprintf("%s\n", reason);

	return http_respond(connection, status, PLAIN_TEXT, text, strlen(text));
}

static struct page render(struct route *route)
{
	char *text = NULL;
	size_t size;
	FILE *out;

	if (route->page.response)
		return route->page;

	out = must(open_memstream(&text, &size));
	route->spec.write(out, route->spec.context);
	fclose(out);
	return route->page = page_of(route->spec.type, must(text), size);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	struct http *http = context;

	(void)version, (void)upload;
	if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
		return http_refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
				   "Only GET and HEAD are served.");

	/* Do not answer the first call, which has only the headers: that closes the connection. */
	if (!*state || *upload_size) {
		*state = context;
		return *upload_size ? MHD_NO : MHD_YES;
	}

	for (size_t i = 0; i < http->route_count; i++) {
		struct route *route = &http->routes[i];

		if (!streq(url, route->spec.path))
			continue;
		if (route->spec.write)
			return send_page(connection, MHD_HTTP_OK, render(route));
		client_of(connection)->waiting = true;
		return route->spec.serve(connection, route->spec.context);
	}
	return http_refuse(connection, MHD_HTTP_NOT_FOUND, "Not found; try /metrics.");
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode why)
{
	struct http_client *client = client_of(connection);

	(void)context, (void)state;
	if (why != MHD_REQUEST_TERMINATED_COMPLETED_OK)
		return;
	client->unsent = 0;
	client->served = true;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode what)
{
	struct http *http = context;

	if (what == MHD_CONNECTION_NOTIFY_STARTED) {
		*client = http_clients_add(
			&http->clients,
			libmicrohttpd
				.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	} else {
		http_clients_remove(&http->clients, *client);
	}
	http->counts->http_connections = http->clients.count;
}

/*
 * libmicrohttpd would accept only ten connections a round, so a scrape could wait for hundreds of
 * rounds. Returns false if there is no room or no descriptor for the next connection.
 */
static bool accept_clients(struct http *http)
{
	for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
		struct tcp_address peer = { .size = sizeof(peer.address) };
		struct sockaddr *address = (struct sockaddr *)&peer.address;
		int fd;

		if (http->clients.count >= MAX_CONNECTIONS)
			return false;
		fd = accept4(http->listener, address, &peer.size, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd < 0)
			return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
		libmicrohttpd.add_connection(http->server, fd, address, peer.size);
	}
	return true;
}

static int serve_round(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG milliseconds;
	bool full = !accept_clients(http);

	overhead_exempt_turn(http->overhead);
	http->resumed = false;
	libmicrohttpd.run(http->server);
	for (size_t i = 0; i < http->route_count; i++)
		if (http->routes[i].page.response)
			libmicrohttpd.destroy_response(TAKE(http->routes[i].page.response));
	http_clients_bound_memory(&http->clients);

	/* Connections that cannot be accepted keep the listener ready, so the loop would spin. */
	sd_event_source_set_enabled(http->arrivals, full ? SD_EVENT_OFF : SD_EVENT_ON);
	if (full)
		timer_set(http->timer, ACCEPT_RETRY);
	else if (http->resumed)
		timer_set(http->timer, 0);
	else if (libmicrohttpd.get_timeout(http->server, &milliseconds) == MHD_YES)
		timer_set(http->timer, milliseconds * MILLISECOND);
	return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	return serve_round(context);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	return serve_round(context);
}

void http_resume(struct http *http, struct MHD_Connection *connection)
{
	libmicrohttpd.resume_connection(connection);
	http->resumed = true;
	timer_set(http->timer, 0);
}

void http_add_route(struct http *http, struct http_route route)
{
	APPEND(http->routes, http->route_count)->spec = route;
}

static void write_index(FILE *out, void *context)
{
	(void)context;
	fprintf(out, "brprofd %s\nThe metrics are at /metrics.\n", brprof_version);
}

static int add_event_sources(struct http *http, sd_event *loop)
{
	int fd = libmicrohttpd.get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, r;

	r = timer_add(loop, &http->timer, on_timer, http);
	if (r < 0)
		return r;
	r = loop_on_input(loop, &http->io, fd, on_io, http);
	if (r < 0)
		return r;
	return loop_on_input(loop, &http->arrivals, http->listener, on_io, http);
}

DEFINE_CLEANUP(struct http *, http_free);

int http_open(sd_event *loop, int listener, struct overhead *overhead,
	      struct service_counts *counts, struct http **result)
{
	CLEANUP(http_free) struct http *http = NEW(struct http);
	int r = LAZY_LOAD(libmicrohttpd);

	if (r < 0)
		return r;

	http->overhead = overhead;
	http->counts = counts;
	http->listener = listener;
	http->server = libmicrohttpd.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
		on_request, http, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned int)(HTTP_TIMEOUT / SECOND),
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection, http, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
		MHD_OPTION_END);
	if (!http->server)
		return fail(-EIO, "cannot start the HTTP server");

	r = add_event_sources(http, loop);
	if (r < 0)
		return fail(r, "cannot serve HTTP: %s", error_text(r));

	http_add_route(
		http, (struct http_route){ .path = "/", .type = PLAIN_TEXT, .write = write_index });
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
		libmicrohttpd.stop_daemon(http->server);
	free(http->clients.items);
	free(http->routes);
	free(http);
}
