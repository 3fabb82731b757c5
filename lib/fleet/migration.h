/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Brings older tables up to date. A migration only appends a column, whose default means unknown,
 * so it rewrites no row, and older programs can go on. Newer ones do without a column that is not
 * there yet. The tables themselves say how far they are, so a migration can stop at any point.
 */
#pragma once

#include "lib/fleet/clickhouse.h"
#include "lib/fleet/schema.h"

/* Returns 1 if readers and uploads can use the column, and 0 if it has yet to be added. */
int fleet_has_column(struct clickhouse *server, enum fleet_table table, const char *name);

/* Adds the missing columns to the tables that hold this node's rows. */
int fleet_migrate_node(struct clickhouse *server, bool is_shard);

/*
 * Adds the missing columns to the node's tables that stand for the whole cluster. These pass every
 * column on to all shards, so this fails with -EAGAIN for as long as any shard lacks one.
 */
int fleet_migrate_distributed(struct clickhouse *server, const char *database, const char *cluster);

/* Fails with -EAGAIN unless every node's tables have been migrated. */
int fleet_check_migrated(struct clickhouse *server, const char *database, const char *cluster);
