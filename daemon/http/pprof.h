/* SPDX-License-Identifier: BSD-2-Clause */
/* /debug/pprof/profile: each request waits out a window of its own, which a worker then packs. */
#pragma once

#include "daemon/http/http.h"

struct pprof_route;

/* Adds the route to the server. */
int pprof_route_new(struct http *http, struct sampler *sampler, struct pprof_route **result);

/* Call this before http_free: libmicrohttpd cannot stop while a request is suspended. */
void pprof_route_free(struct pprof_route *route);

/* Adds a named drain of the continuous collector to the requests whose windows hold it. */
void pprof_route_add(struct pprof_route *route, const struct profile *profile);
