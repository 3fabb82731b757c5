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

/* From a worker's wait status: counts the limit that ended it, if one did. */
void query_count_limit(int status);

/* If the worker ended between two replies and left the last to the daemon, its reason; or NULL. */
const char *query_advice(int status);

/* The worker's function, for a struct call. If it fails, the connection is of no more use. */
int query_run(void *call);

int query_processes(struct call *call, struct selection *selection);
int query_hot_branches(struct call *call, struct selection *selection);
int query_profile(struct call *call, struct selection *selection);
int query_download(struct call *call, struct selection *selection);
