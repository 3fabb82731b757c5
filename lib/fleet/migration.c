/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/migration.h"

#include "lib/base/text.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `table` and `column` are being declared */
#define FOR_EACH_MIGRATION(table, column)                                                          \
	for (const struct table_schema *table = fleet_tables; table < fleet_tables + TABLE_COUNT;  \
	     table++)                                                                              \
		for (const struct table_column *column = table->columns; column->name; column++)   \
			if (column->is_migration)
/* NOLINTEND(bugprone-macro-parentheses) */

static void take_count(struct cursor *row, void *count)
{
	*(int *)count = take_u16(row);
}

/*
 * Counts the tables of one name that lack a column: on this node, or on all that `where` covers.
 * Every table has the column `day`, and one that does not exist yet is not counted.
 */
static int count_lacking(struct clickhouse *server, const char *where, const char *table,
			 const char *suffix, const char *column)
{
	AUTO_FREE char *difference =
		xasprintf("toUInt16(countIf(name = 'day') - countIf(name = '%s'))", column);
	AUTO_FREE char *source = xasprintf(
		"%s AND table = '%s%s'",
		where ?: "system.columns WHERE database = currentDatabase()", table, suffix);
	int count = 0;
	int r = clickhouse_select(server, &(struct query){ difference, source }, take_count,
				  &count);

	return r < 0 ? r : count;
}

int fleet_has_column(struct clickhouse *server, enum fleet_table table, const char *name)
{
	int r = count_lacking(server, NULL, fleet_tables[table].name, "", name);

	return r < 0 ? r : r == 0;
}

/* One statement adds all that a table lacks, so it gains them together or not at all. */
static int add_columns_to(struct clickhouse *server, const struct table_schema *table,
			  const char *suffix)
{
	AUTO_FREE char *additions = NULL, *statement = NULL;

	for (const struct table_column *column = table->columns; column->name; column++) {
		int r = column->is_migration
				? count_lacking(server, NULL, table->name, suffix, column->name)
				: 0;

		if (r < 0)
			return r;
		if (r > 0)
			text_extend(
				&additions, ", ",
				xasprintf("ADD COLUMN %s %s", column->name, column->type->name));
	}
	if (!additions)
		return 0;
	statement = xasprintf("ALTER TABLE %s%s %s", table->name, suffix, additions);
	return clickhouse_run(server, statement, true);
}

static int add_columns(struct clickhouse *server, const char *suffix)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		int r = add_columns_to(server, &fleet_tables[i], suffix);

		if (r < 0)
			return r;
	}
	return 0;
}

static int check_nodes(struct clickhouse *server, const char *database, const char *cluster,
		       const char *suffix)
{
	AUTO_FREE char *where = xasprintf("cluster('%s', system, columns) WHERE database = '%s'",
					  cluster, database);

	FOR_EACH_MIGRATION(table, column) {
		int r = count_lacking(server, where, table->name, suffix, column->name);

		if (r < 0)
			return r;
		if (r > 0)
			return fail(-EAGAIN, "on %d of them, the table %s%s lacks the column %s", r,
				    table->name, suffix, column->name);
	}
	return 0;
}

int fleet_migrate_node(struct clickhouse *server, bool is_shard)
{
	return add_columns(server, is_shard ? LOCAL_SUFFIX : "");
}

int fleet_migrate_distributed(struct clickhouse *server, const char *database, const char *cluster)
{
	int r = check_nodes(server, database, cluster, LOCAL_SUFFIX);

	if (r < 0)
		return r;
	return add_columns(server, "");
}

int fleet_check_migrated(struct clickhouse *server, const char *database, const char *cluster)
{
	return check_nodes(server, database, cluster, "");
}
