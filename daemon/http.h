/* SPDX-License-Identifier: BSD-2-Clause */
/* The HTTP server, which libmicrohttpd runs on the daemon's own loop. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct daemon;
struct http;

/* The listening socket stays the caller's. */
int http_open(struct daemon *daemon, int listener, struct http **result);
void http_free(struct http *http);

size_t http_connections(const struct http *http);

bool http_same_address(struct MHD_Connection *a, struct MHD_Connection *b);

/* The server does not notice by itself that a connection is no longer suspended. */
void http_resume(struct http *http, struct MHD_Connection *connection);

/* Takes over the body. */
enum MHD_Result http_respond(struct MHD_Connection *connection, unsigned int status,
			     const char *type, void *body, size_t size);
