/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/sql.h"

#include "lib/store/heap.h"

struct prepared {
	const char *key;
	sqlite3_stmt *statement;
};

static int errno_of(int code)
{
	if (code == SQLITE_IOERR_SHMSIZE)
		return -ENOSPC;

	switch (code & 0xff) {
	case SQLITE_NOMEM:
		if (heap_may_have_run_out())
			must(NULL);
		return -EBADMSG;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return -EBUSY;
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_ERROR:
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

static bool check(struct store *store, int code)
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
	if (!prepared->statement && !check(store, sqlite3_prepare_v2(store->database, statement, -1,
								     &prepared->statement, NULL)))
		return NULL;

	sqlite3_reset(prepared->statement);
	for (int i = 0; values[i].type != SQL_END; i++)
		check(store, bind_value(prepared->statement, i + 1, &values[i]));
	return prepared->statement;
}

bool sql_next(struct store *store, sqlite3_stmt *rows)
{
	int code = store->error ? SQLITE_DONE : sqlite3_step(rows);

	return check(store, code) && code == SQLITE_ROW;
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
		check(store, sqlite3_exec(store->database, statements, NULL, NULL, NULL));
}

int sql_result(struct store *store, const char *doing)
{
	int error;

	FOR_EACH(struct prepared, prepared, &store->statements)
		sqlite3_finalize(prepared->statement);
	dict_clear(&store->statements);

	if (!sqlite3_get_autocommit(store->database))
		sql_script(store, "COMMIT");
	if (!sqlite3_get_autocommit(store->database))
		sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);

	error = store->error;
	store->error = 0;
	return error ? fail(error, "cannot %s %s: %s", doing, store->name, store->error_message)
		     : 0;
}
