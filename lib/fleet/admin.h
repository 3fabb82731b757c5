/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Creates a fleet's tables and expires their rows. Both are done on each node, so that a cluster
 * needs no ZooKeeper, and both are safe to repeat.
 */
#pragma once

#include "lib/fleet/clickhouse.h"

/*
 * Creates the tables that are missing, and migrates those that hold the node's rows. `cluster` is
 * NULL for a single node. Both names must pass fleet_is_identifier.
 */
int fleet_create_tables(struct clickhouse *server, const char *database, const char *cluster);

/* Fails unless every shard that the node knows of has all the tables. */
int fleet_check_tables(struct clickhouse *server);

/* Deletes the node's days before this one, counted from 1970 in UTC, and adds up their windows. */
int fleet_expire(struct clickhouse *server, uint64_t first_kept, uint64_t *windows);

/* Counts the windows from before the day `first_kept`, on all shards together. */
int fleet_count_before(struct clickhouse *server, uint64_t first_kept, uint64_t *windows);
