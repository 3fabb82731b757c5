/* SPDX-License-Identifier: BSD-2-Clause */
/* The varlink socket: its connections, their limits, and the workers that answer their queries. */
#pragma once

#include <sys/types.h>

#include "lib/base/base.h"

struct daemon;
struct server;

struct server_status {
	uint64_t connections;
	uint64_t refused; /* connections or requests that met a limit */
	uint64_t stalled; /* connections dropped for not reading, or for a worker's failure */
};

/* The listening socket stays the caller's. */
int server_open(struct daemon *daemon, int listener, struct server **result);
void server_free(struct server *server);

/* The group whose members see everything. It may be NO_GROUP. */
void server_set_group(struct server *server, gid_t group);

/* Tells it of what queries may have been waiting for: counts in the history, or a new budget. */
void server_wake(struct server *server);

struct server_status server_status(const struct server *server);
