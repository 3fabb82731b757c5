/* SPDX-License-Identifier: BSD-2-Clause */
/* The varlink socket: who its clients are, and how many connections each may have. */
#pragma once

#include "daemon/varlink/methods.h"

struct server;

/* The listening socket stays the caller's. */
int server_open(int listener, struct backend backend, struct server **result);
void server_free(struct server *server);

/* After a reload: decides anew which clients are in the group that sees everything. */
void server_reconfigure(struct server *server);
