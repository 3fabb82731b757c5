/* SPDX-License-Identifier: BSD-2-Clause */
/* A fleet's profiles, summed by the server. */
#pragma once

#include "lib/fleet/choice.h"

/* For an optimizer, which needs only the steps in one binary, and only some of their traits. */
struct fleet_focus {
	bool (*is_subject)(const struct binary *binary, const void *context);
	const void *context;
	bool by_caller;
};

/*
 * Adds a profile for each recipe. Its processes are sums, with PID_OF_SUM: one for each command,
 * executable and unit. Its addresses are the files' own. `focus` may be NULL.
 */
int fleet_read(struct clickhouse *server, const struct filter *filter,
	       const struct fleet_scope *scope, const struct fleet_focus *focus,
	       struct profiles *into);
