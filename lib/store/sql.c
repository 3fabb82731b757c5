/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/sql.h"

#include "lib/store/heap.h"
#include "lib/store/schema.h"

#define BUSY_TIMEOUT_MS 2000

struct prepared {
	const char *key;
	sqlite3_stmt *statement;
};

int sql_attach(struct store *store, const char *location, int flags)
{
	heap_watch();
	sql_release(store);
	sqlite3_close(TAKE(store->database));
	if (sqlite3_open_v2(location, &store->database, flags, NULL) != SQLITE_OK)
		return fail(-EIO, "cannot open %s: %s", store->name,
			    sqlite3_errmsg(store->database));

	sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	checksums_register(store->database);
	return 0;
}

void sql_die_if_out_of_memory(int code)
{
	if ((code & 0xff) == SQLITE_NOMEM && heap_may_have_run_out())
		must(NULL);
}

static int errno_of(int code)
{
	sql_die_if_out_of_memory(code);
	if (code == SQLITE_IOERR_SHMSIZE)
		return -ENOSPC;
	if (code == SQLITE_IOERR_SHMOPEN || code == SQLITE_IOERR_SHMMAP)
		return -ENODEV;

	switch (code & 0xff) {
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return -EBUSY;
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_ERROR:
	case SQLITE_NOMEM:
	case SQLITE_TOOBIG:
	case SQLITE_CONSTRAINT:
	case SQLITE_MISMATCH:
		return -EBADMSG;
	default:
		return -EIO;
	}
}

static const char *message_of(sqlite3 *database, int code)
{
	switch (code) {
	case SQLITE_NOTADB:
		return "it is not a brprof profile";
	case SQLITE_NOMEM:
		return "it is damaged: something in it has an impossible size";
	default:
		return sqlite3_errmsg(database);
	}
}

bool sql_check(struct store *store, int code)
{
	if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE && !store->error) {
		store->error = errno_of(sqlite3_extended_errcode(store->database));
		replace_text(&store->error_message, message_of(store->database, code));
	}
	return !store->error;
}

void sql_damaged(struct store *store, const char *what)
{
	if (store->error)
		return;
	store->error = -EBADMSG;
	replace_text(&store->error_message, what);
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
	switch (value->type) {
	case SQL_NUMBER:
		return sqlite3_bind_int64(statement, index, (int64_t)value->number);
	case SQL_TEXT:
		return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
	case SQL_BLOB:
		return sqlite3_bind_blob64(statement, index, value->bytes, value->number,
					   SQLITE_STATIC);
	default:
		return sqlite3_bind_null(statement, index);
	}
}

sqlite3_stmt *sql_start(struct store *store, const char *statement, const struct sql_value *values)
{
	struct prepared *prepared;

	if (store->error)
		return NULL;

	if (!store->statements.row_size)
		store->statements = DICT_OF(struct prepared);
	prepared = dict_put(&store->statements, &statement);
	if (!prepared->statement &&
	    !sql_check(store, sqlite3_prepare_v2(store->database, statement, -1,
						 &prepared->statement, NULL)))
		return NULL;

	sqlite3_reset(prepared->statement);
	for (int i = 0; values[i].type != SQL_END; i++)
		sql_check(store, bind_value(prepared->statement, i + 1, &values[i]));
	return prepared->statement;
}

bool sql_next(struct store *store, sqlite3_stmt *rows)
{
	int code = store->error ? SQLITE_DONE : sqlite3_step(rows);

	return sql_check(store, code) && code == SQLITE_ROW;
}

uint64_t sql_finish(struct store *store, sqlite3_stmt *rows)
{
	uint64_t first;

	if (!sql_next(store, rows))
		return 0;
	first = column_number(rows, 0);
	while (sql_next(store, rows))
		continue;
	return first;
}

void sql_script(struct store *store, const char *statements)
{
	if (!store->error)
		sql_check(store, sqlite3_exec(store->database, statements, NULL, NULL, NULL));
}

void sql_release(struct store *store)
{
	FOR_EACH(struct prepared, prepared, &store->statements)
		sqlite3_finalize(prepared->statement);
	dict_clear(&store->statements);
}

int sql_result(struct store *store, const char *doing)
{
	int error;

	sql_release(store);

	if (!sqlite3_get_autocommit(store->database))
		sql_script(store, "COMMIT");
	if (!sqlite3_get_autocommit(store->database))
		sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);

	error = store->error;
	store->error = 0;
	return error ? fail(error, "cannot %s %s: %s", doing, store->name, store->error_message)
		     : 0;
}
