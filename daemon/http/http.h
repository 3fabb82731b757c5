/* SPDX-License-Identifier: BSD-2-Clause */
/* The HTTP server, which libmicrohttpd runs on the daemon's own loop. */
#pragma once

#include <microhttpd.h>

#include "daemon/status/status.h"
#include "lib/base/lazy_library.h"

/* clang-format off */
#define MHD_FUNCTIONS(X) \
	X(MHD_, add_connection) X(MHD_, add_response_header) X(MHD_, create_response_from_buffer) \
	X(MHD_, destroy_response) X(MHD_, get_connection_info) X(MHD_, get_daemon_info) \
	X(MHD_, get_timeout) X(MHD_, lookup_connection_value) X(MHD_, queue_response) \
	X(MHD_, resume_connection) X(MHD_, run) X(MHD_, start_daemon) \
	X(MHD_, stop_daemon) X(MHD_, suspend_connection)
/* clang-format on */
extern LAZY_TYPE(libmicrohttpd, MHD_FUNCTIONS) libmicrohttpd;

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct http;

/* A route has either `write` and `type`, or `serve`. */
struct http_route {
	const char *path;
	const char *type;

	/* Writes a page that is the same for every client. */
	void (*write)(FILE *out, void *context);

	/* Calls http_respond, or suspends the connection until the answer is ready. */
	enum MHD_Result (*serve)(struct MHD_Connection *connection, void *context);
	void *context;
};

/* The listening socket stays the caller's. The server updates counts->http_connections. */
int http_open(sd_event *loop, int listener, struct overhead *overhead,
	      struct service_counts *counts, struct http **result);
void http_free(struct http *http);

void http_add_route(struct http *http, struct http_route route);

bool http_same_address(struct MHD_Connection *a, struct MHD_Connection *b);

/* Resumes a suspended connection and wakes the server, which would not notice by itself. */
void http_resume(struct http *http, struct MHD_Connection *connection);

/* Queues an answer, and takes over its body. */
enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned int status,
			     const char *type, void *body, size_t size);

/* Queues an answer that is one line of text. */
enum MHD_Result http_refuse(struct MHD_Connection *connection, unsigned int status,
			    const char *reason);
