/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/admin.h"

#include "lib/base/text.h"
#include "lib/fleet/migration.h"
#include "lib/fleet/window_set.h"

#define OWN_TABLES "system.tables WHERE database = currentDatabase()"
#define WINDOW_COUNT "uniqExact(host, boot_id, sequence)"
#define BEFORE_DAY "day < toDate(toUInt16(%" PRIu64 "))"

static int select_number(struct clickhouse *server, const char *column, const char *source,
			 uint64_t *number)
{
	AUTO_ID_SET struct id_set numbers = { 0 };
	int r = clickhouse_select(server, &(struct query){ column, source }, collect_id, &numbers);

	if (r < 0)
		return r;
	*number = numbers.count ? numbers.ids[0] : 0;
	return 0;
}

static int is_shard(struct clickhouse *server, uint64_t *result)
{
	return select_number(server, "count()", OWN_TABLES " AND name = 'binaries" LOCAL_SUFFIX "'",
			     result);
}

static int run_and_free(struct clickhouse *server, char *statement)
{
	AUTO_FREE char *taken = statement;

	return clickhouse_run(server, taken, true);
}

/* Lists a table's first columns, to which migrations add the others. The caller frees the text. */
static char *columns_of(const struct table_schema *table)
{
	char *columns = NULL;

	for (const struct table_column *column = table->columns; column->name; column++)
		if (!column->is_migration)
			text_extend(&columns, ", ",
				    xasprintf("%s %s", column->name, column->type->name));
	return columns;
}

static int create_table(struct clickhouse *server, const struct table_schema *table,
			const char *database, const char *cluster)
{
	AUTO_FREE char *columns = columns_of(table);
	int r = run_and_free(server, xasprintf("CREATE TABLE IF NOT EXISTS %s%s (%s)"
					       " ENGINE = ReplacingMergeTree(%s) PARTITION BY day"
					       " ORDER BY (%s) SETTINGS index_granularity = %u",
					       table->name, cluster ? LOCAL_SUFFIX : "", columns,
					       table->version, table->key, table->granularity));

	if (r < 0 || !cluster)
		return r;
	return run_and_free(
		server, xasprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = Distributed('%s',"
				  " '%s', '%s" LOCAL_SUFFIX "', machine)",
				  table->name, columns, cluster, database, table->name));
}

static int check_cluster(struct clickhouse *server, const char *cluster)
{
	AUTO_FREE char *name = sql_string(cluster);
	AUTO_FREE char *source = xasprintf("system.clusters WHERE cluster = %s", name);
	uint64_t replicas = 0;
	int r = select_number(server, "toUInt64(max(replica_num))", source, &replicas);

	if (r < 0)
		return r;
	if (!replicas)
		return fail(-ENOENT, "the server's remote_servers has no cluster '%s'", cluster);

	/* Refuse replicas: the tables do not replicate, so a reader might see half an upload. */
	if (replicas > 1)
		return fail(
			-EINVAL,
			"the cluster '%s' has replicas; add one to remote_servers in which each "
			"node is a shard",
			cluster);
	return 0;
}

/* Refuses tables made for the other layout, single node or cluster: IF NOT EXISTS keeps them. */
static int check_layout(struct clickhouse *server, const char *database, const char *cluster)
{
	uint64_t plain = 0, local = 0;
	int r = select_number(server, "count()",
			      OWN_TABLES " AND name = 'binaries' AND engine != 'Distributed'",
			      &plain);

	if (r < 0)
		return r;
	r = is_shard(server, &local);
	if (r < 0)
		return r;
	if (cluster ? plain : local)
		return fail(
			-EEXIST,
			"the database %s has the tables for %s; choose another with ?database=NAME",
			database, cluster ? "one node" : "a cluster");
	return 0;
}

int fleet_create_tables(struct clickhouse *server, const char *database, const char *cluster)
{
	AUTO_FREE char *creation = xasprintf("CREATE DATABASE IF NOT EXISTS `%s`", database);
	int r = clickhouse_run(server, creation, false);

	if (r < 0)
		return r;
	r = check_layout(server, database, cluster);
	if (r < 0)
		return r;
	r = cluster ? check_cluster(server, cluster) : 0;
	if (r < 0)
		return r;

	for (size_t i = 0; i < TABLE_COUNT; i++) {
		r = create_table(server, &fleet_tables[i], database, cluster);
		if (r < 0)
			return r;
	}
	return fleet_migrate_node(server, cluster);
}

int fleet_count_before(struct clickhouse *server, uint64_t first_kept, uint64_t *windows)
{
	AUTO_FREE char *source = xasprintf("windows WHERE " BEFORE_DAY, first_kept);

	return select_number(server, WINDOW_COUNT, source, windows);
}

/* The table of windows is created last, so if it can be read, all the others exist. */
int fleet_check_tables(struct clickhouse *server)
{
	return fleet_count_before(server, 1, &(uint64_t){ 0 });
}

static int expire_table(struct clickhouse *server, const char *table, uint64_t first_kept)
{
	AUTO_FREE char *source =
		xasprintf("%s WHERE " BEFORE_DAY " GROUP BY day", table, first_kept);
	AUTO_ID_SET struct id_set dates = { 0 };
	int r = clickhouse_select(server, &(struct query){ "toUInt64(toYYYYMMDD(day))", source },
				  collect_id, &dates);

	if (r < 0)
		return r;
	for (size_t i = 0; i < dates.count; i++) {
		r = run_and_free(server, xasprintf("ALTER TABLE %s DROP PARTITION ID '%" PRIu64 "'",
						   table, dates.ids[i]));
		if (r < 0)
			return r;
	}
	return 0;
}

/* The table of windows is expired first, which hides the other tables' rows from readers. */
int fleet_expire(struct clickhouse *server, uint64_t first_kept, uint64_t *windows)
{
	AUTO_FREE char *source = NULL;
	uint64_t local = 0, count = 0;
	int r = is_shard(server, &local);

	if (r < 0)
		return r;
	source = xasprintf("windows%s WHERE " BEFORE_DAY, local ? LOCAL_SUFFIX : "", first_kept);
	r = select_number(server, WINDOW_COUNT, source, &count);
	if (r < 0)
		return r;
	for (size_t i = TABLE_COUNT; i-- > 0;) {
		AUTO_FREE char *table =
			xasprintf("%s%s", fleet_tables[i].name, local ? LOCAL_SUFFIX : "");

		r = expire_table(server, table, first_kept);
		if (r < 0)
			return r;
	}
	*windows += count;
	return 0;
}
