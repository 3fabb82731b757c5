/* SPDX-License-Identifier: BSD-2-Clause */
/* /debug/pprof/profile: each request waits out a window of its own, which a worker then packs. */
#pragma once

#include <microhttpd.h>

#include "lib/profile/profile.h"

#define PPROF_PATH "/debug/pprof/profile"

struct daemon;
struct pprof_route;

int pprof_route_new(struct daemon *daemon, struct pprof_route **result);

/* Call it before the HTTP server stops, which cannot do so while requests wait. */
void pprof_route_free(struct pprof_route *route);

/* Refuses the request at once, or suspends it until its answer is ready. */
enum MHD_Result pprof_route_serve(struct pprof_route *route, struct MHD_Connection *connection);

/* Shows it each named drain of the continuous source. */
void pprof_route_add(struct pprof_route *route, const struct profile *profile);
