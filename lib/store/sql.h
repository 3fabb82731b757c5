/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Statements, for the files of this folder. The first failure sticks to the store and makes all
 * that follows do nothing, so a run of statements needs one check, sql_result, at its end.
 */
#pragma once

#include <sqlite3.h>

#include "lib/store/store.h"

struct store {
	sqlite3 *database;
	char *name;
	struct dict statements; /* prepared statements, by the address of their text */
	uint64_t now;           /* see store_set_clock */
	bool queueing;          /* see store_set_queueing */
	bool is_file;           /* the store is a file, and `name` is its path */
	uint64_t version;       /* the format's version; 0 if the file is no profile */
	bool is_unchecked;      /* the store has no checksums, or another program has edited it */
	bool copy_to_memory;  /* a rebuild makes its copy in memory, and not in a temporary file */
	struct damage damage; /* what was left out when the store was rebuilt */
	int error;
	char *error_message;
};

struct sql_value {
	enum {
		SQL_END,
		SQL_NULL,
		SQL_NUMBER,
		SQL_TEXT,
		SQL_BLOB
	} type;
	uint64_t number;
	const void *bytes;
};

/* Numbers keep their 64 bits, so the largest read as negative in SQL. */
static inline struct sql_value number(uint64_t value)
{
	return (struct sql_value){ SQL_NUMBER, value, NULL };
}

static inline struct sql_value number_or_null(uint64_t value)
{
	return (struct sql_value){ value ? SQL_NUMBER : SQL_NULL, value, NULL };
}

static inline struct sql_value text(const char *value)
{
	return (struct sql_value){ value ? SQL_TEXT : SQL_NULL, 0, value };
}

static inline struct sql_value blob(const struct buffer *value)
{
	return (struct sql_value){ SQL_BLOB, value->size, value->data };
}

/* Opens a database for the store, in place of any that it had. Nothing in it is trusted. */
int sql_attach(struct store *store, const char *location, int flags);

/* Starts a statement, which must be a literal. Read its rows with sql_next before it is reused. */
#define SQL(store, statement, ...)                                                                 \
	sql_start(store, statement,                                                                \
		  (const struct sql_value[]){ { SQL_END }, ##__VA_ARGS__, { SQL_END } } + 1)
sqlite3_stmt *sql_start(struct store *store, const char *statement, const struct sql_value *values);
bool sql_next(struct store *store, sqlite3_stmt *rows);

/* Runs a statement to its end, and gives the first number that it returned, or 0. */
#define SQL_RUN(store, ...) sql_finish(store, SQL(store, __VA_ARGS__))
uint64_t sql_finish(struct store *store, sqlite3_stmt *rows);

void sql_script(struct store *store, const char *statements);

/* Records the result of a call of SQLite. Gives false if the store has failed, now or before. */
bool sql_check(struct store *store, int code);

/* Exits if this result means a real lack of memory. Use it where a result is otherwise ignored. */
void sql_die_if_out_of_memory(int code);

/* Fails the store with -EBADMSG and this description of the damage, unless it has failed before. */
void sql_damaged(struct store *store, const char *what);

/* Frees the statements that were prepared. */
void sql_release(struct store *store);

/* Commits if all went well, and otherwise rolls back. Gives the failure, and forgets it. */
int sql_result(struct store *store, const char *doing);

static inline uint64_t column_number(sqlite3_stmt *row, int column)
{
	return sqlite3_column_int64(row, column);
}

static inline const char *column_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}
