/* SPDX-License-Identifier: BSD-2-Clause */
/* The HTTP server, which libmicrohttpd runs on the daemon's own loop. */
#pragma once

struct daemon;
struct http;

/* Takes over the listening socket. */
int http_open(struct daemon *daemon, int listener, struct http **result);
void http_free(struct http *http);
