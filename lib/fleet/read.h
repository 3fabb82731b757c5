/* SPDX-License-Identifier: BSD-2-Clause */
/* A fleet's profiles, summed by the server. */
#pragma once

#include "lib/fleet/window_set.h"

/* Narrows a read to what an optimizer needs: some traits of the steps in its subject binaries. */
struct fleet_focus {
	bool (*is_subject)(const struct binary *binary, const void *context);
	const void *context;
};

/*
 * Adds a profile for each sampling configuration. Its processes have PID_OF_SUM, and each sums one
 * command, executable and unit. Its addresses are the files' own. `focus` may be NULL.
 */
int fleet_read(struct clickhouse *server, const struct filter *filter,
	       const struct fleet_scope *scope, const struct fleet_focus *focus,
	       struct profiles *into);

/* A binary's totals across the fleet, scaled to the full rate. */
struct listed_binary {
	uint64_t key;                /* the binary's binary_fleet_id */
	const struct binary *binary; /* owned by the window_set */
	uint64_t samples;            /* samples that landed in the binary */
	uint64_t branches;           /* branches that left from the binary */
	uint64_t hosts;
};

/* Makes a dict of struct listed_binary, the most sampled first. Clear it also after a failure. */
int fleet_list_binaries(const struct window_set *chosen, struct dict *binaries);
