/* SPDX-License-Identifier: BSD-2-Clause */
/* Usage: run_sql FILE SCALE. Runs a script on an empty database, with SCALE bound to ?1. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static char script[1 << 16];

static int run_statement(sqlite3_stmt *statement, long scale)
{
	int status;

	if (sqlite3_bind_parameter_count(statement))
		sqlite3_bind_int64(statement, 1, scale);
	while ((status = sqlite3_step(statement)) == SQLITE_ROW)
		for (int i = 0; i < sqlite3_column_count(statement); i++)
			puts((const char *)sqlite3_column_text(statement, i) ?: "NULL");
	sqlite3_finalize(statement);
	return status;
}

int main(int argc, char **argv)
{
	FILE *file = argc == 3 ? fopen(argv[1], "r") : NULL;
	sqlite3_stmt *statement;
	sqlite3 *database;

	if (!file || !fread(script, 1, sizeof(script) - 1, file) || fclose(file) != 0 ||
	    sqlite3_open(":memory:", &database) != SQLITE_OK)
		return 2;

	for (const char *rest = script; *rest;)
		if (sqlite3_prepare_v2(database, rest, -1, &statement, &rest) != SQLITE_OK ||
		    (statement &&
		     run_statement(statement, strtol(argv[2], NULL, 10)) != SQLITE_DONE)) {
			fprintf(stderr, "%s\n", sqlite3_errmsg(database));
			return 1;
		}
	return sqlite3_close(database);
}
