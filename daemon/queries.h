/* SPDX-License-Identifier: BSD-2-Clause */
/* The methods that read the history. They run in a worker, which writes to the client itself. */
#pragma once

#include <signal.h>

#include "daemon/call.h"

/* A client that takes nothing for this long is dropped. */
#define CLIENT_PATIENCE (30 * SECOND)

#define QUERY_SECONDS 600

/* Tells a worker that its user can pay for no more. */
#define QUERY_OVERDRAWN SIGUSR2

/* How a worker tells which limit ended it. */
enum {
	QUERY_EXIT_MEMORY = 64, /* between two replies, so the connection can go on */
	QUERY_EXIT_OVERDRAWN,   /* likewise */
	QUERY_EXIT_STALLED,
};

/* The worker's function, for a struct call. If it fails, the connection is of no more use. */
int query_run(void *call);

int query_processes(struct call *call, struct selection *selection);
int query_hot_branches(struct call *call, struct selection *selection);
int query_profile(struct call *call, struct selection *selection);
int query_download(struct call *call, struct selection *selection);
