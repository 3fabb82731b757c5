/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the HTTP connections within their limits. Clients on loopback cannot be told apart, so none
 * is turned away. When there is no room, the address with the most connections loses its idlest.
 */
#pragma once

#include <netinet/in.h>

#include "lib/base/base.h"

#define MAX_HTTP_CLIENTS 1024U
#define HTTP_TIMEOUT (30 * SECOND)

struct http_client {
	int fd;
	struct in6_addr address;
	uint64_t active_at;
	size_t unsent; /* the size of an answer that is on its way */
	bool served;   /* the client has had a whole answer */
	bool waiting;  /* a route is working on its answer, so it is not disconnected */
	bool cut;
};

/* The open connections. A zeroed struct is an empty list. */
struct http_clients {
	struct http_client **items;
	size_t count;
};

/* The descriptor belongs to libmicrohttpd, which closes it once it has been shut down here. */
struct http_client *http_clients_add(struct http_clients *clients, int fd);
void http_clients_remove(struct http_clients *clients, struct http_client *client);

/* Cuts the clients that have left answers unread the longest, until the rest take little memory. */
void http_clients_bound_memory(struct http_clients *clients);
