/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One client of the socket. Its next request is read only when the last answer has gone out, so
 * one that never reads holds one answer's worth of memory.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/call.h"
#include "daemon/server.h"

enum connection_state {
	CONNECTION_TALKING,
	CONNECTION_RESTING,  /* its user's allowance is spent */
	CONNECTION_WAITING,  /* for a worker */
	CONNECTION_WORKING,  /* a worker has the socket */
	CONNECTION_REFUSING, /* its input is thrown away until it hangs up */
	CONNECTION_OVER,
};

/* What the connections share. */
struct connections {
	struct daemon *daemon;
	struct server_status status;
	unsigned int large_requests;
	sd_event_source *review; /* a timer, set when one of them waits or is over */
};

struct connection {
	struct connections *shared;
	enum connection_state state;
	uint64_t waiting_since;
	uint64_t place;    /* in the queue: that time, or when its user was last given a worker */
	uint64_t deadline; /* for the request to end, or for more of the answer to be taken */
	int fd;
	struct buffer in;
	size_t scanned; /* bytes of `in` that are known to end no request */
	bool ended;     /* the client will send no more */
	bool large;
	bool yielded; /* with requests that may still be in `in` */
	bool queued;  /* its query has found no worker free */
	bool delayed; /* its query has waited for its user's allowance */
	struct call call;
	pid_t worker; /* until it is reaped, which may be after the connection is over */
	int worker_fd;
	uint64_t billed; /* of the worker's CPU time */
	sd_event_source *io, *timer, *worker_end;
};

/* Takes over the descriptor. */
struct connection *connection_new(struct connections *shared, int fd, struct peer peer);
void connection_free(struct connection *connection);

/* For one too many: says so, instead of reading any request. */
void connection_refuse(struct connection *connection);

/* For one that is waiting. */
void connection_start_worker(struct connection *connection);
