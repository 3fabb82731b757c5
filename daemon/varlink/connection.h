/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One client of the socket. Its next request is read only when the last answer has gone out, so
 * one that never reads holds one answer's worth of memory.
 */
#pragma once

#include "daemon/varlink/methods.h"

enum connection_state {
	CONNECTION_TALKING,
	CONNECTION_QUERYING, /* the query waits for a worker, or a worker has the socket */
	CONNECTION_REFUSING, /* input is thrown away until the client hangs up */
	CONNECTION_OVER,
};

/* What the connections share. */
struct connections {
	struct backend backend;
	unsigned int large_requests;
	sd_event_source *sweep; /* a timer, set when a connection is over and is to be freed */
};

struct connection {
	struct connections *shared;
	enum connection_state state;
	int fd;
	struct buffer in;
	size_t scanned; /* bytes of `in` that are known to end no request */
	bool ended;     /* the client will send no more */
	bool large;     /* the connection counts among `large_requests` */
	bool yielded;   /* its turn ended while `in` may still hold requests */
	struct call call;
	sd_event_source *io;
	sd_event_source *timer; /* the deadline for the request to end, or for the client to read */
};

/* Takes over the descriptor. */
struct connection *connection_new(struct connections *shared, int fd, struct peer peer);
void connection_free(struct connection *connection);

/* Tells a client that it is over its quota, without reading any request. */
void connection_refuse(struct connection *connection);
