/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * ClickHouse's HTTP interface. A failure is -EHOSTUNREACH if nothing was sent, and -EREMOTEIO if
 * the server answered with an error. Its message never holds the password.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/fleet/address.h"

struct clickhouse;

/* Reads the credentials, and connects only later. `timeout` bounds each request. */
int clickhouse_open(const struct fleet_address *address, uint64_t timeout,
		    struct clickhouse **result);
void clickhouse_close(struct clickhouse *server);
DEFINE_CLEANUP(struct clickhouse *, clickhouse_close);

/* Runs a statement that has no result. Unless `in_database`, the database need not exist. */
int clickhouse_run(struct clickhouse *server, const char *statement, bool in_database);

/*
 * Inserts rows, and succeeds only once every shard concerned has stored its share. The rows are
 * sent compressed, and that size is added to `sent`. Fails with -ENXIO if the table lacks a column.
 */
int clickhouse_insert(struct clickhouse *server, const char *statement, const struct buffer *rows,
		      uint64_t *sent);

/* Numbers that a query can name as a table, as in "x IN name". They travel beside it, as data. */
struct id_set {
	const char *name;
	uint64_t *ids; /* grown by APPEND */
	size_t count;
};

#define AUTO_ID_SET __attribute__((cleanup(id_set_clear)))
void id_set_clear(struct id_set *set);

/* A visitor must take every column of its row. A row that is cut short reads as zeros. */
typedef void row_visitor(struct cursor *row, void *context);

struct query {
	const char *columns;          /* what follows SELECT */
	const char *source;           /* what follows FROM */
	const struct id_set *sets[3]; /* the sets that the query names; unused ones are NULL */
	bool wide; /* the table's rows are large, so few of them should be read at a time */
};

/* Runs a SELECT and visits its rows. After a failure, discard what the visitor was given. */
int clickhouse_select(struct clickhouse *server, const struct query *query, row_visitor *visit,
		      void *context);

/* These read a row's columns, as do take_u8 to take_u64. take_number reads an array's length. */
char *take_string(struct cursor *row); /* the caller frees the text */
void take_string_into(struct cursor *row, char *field, size_t size);

/* Gives an SQL expression for the text, to be freed. It is in hex, so no text can pass as SQL. */
char *sql_string(const char *text);
