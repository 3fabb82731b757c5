/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps HTTP's connections within their limits. Clients on loopback cannot be told apart, so none
 * is turned away: when there is no room, the idlest connection of the greediest address is cut.
 */
#pragma once

#include <netinet/in.h>

#include "lib/base/base.h"

#define MAX_VISITORS 1024U
#define VISITOR_PATIENCE (30 * SECOND)

struct visitor {
	int fd;
	struct in6_addr address;
	uint64_t active_at;
	size_t unsent; /* the size of an answer that is on its way */
	bool served;   /* at least once */
	bool waiting;  /* for the daemon, so it is not cut */
	bool cut;
};

/* Starts zeroed. */
struct visitors {
	struct visitor **items;
	size_t count;
};

/* The descriptor stays the server's, which notices a cut and closes it. */
struct visitor *visitors_admit(struct visitors *visitors, int fd);
void visitors_remove(struct visitors *visitors, struct visitor *visitor);

/* Cuts those who have left answers unread the longest, until the rest take little memory. */
void visitors_bound_memory(struct visitors *visitors);
