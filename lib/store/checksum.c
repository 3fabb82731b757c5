/* SPDX-License-Identifier: BSD-2-Clause */
/* The checksums of rows, as functions in SQL. */
#include <endian.h>
#include <xxhash.h>

#include "lib/store/schema.h"

/* A checksum has 31 bits, which SQLite stores in four bytes. */
#define CHECKSUM_MASK 0x7fffffff

static uint64_t hash_value(sqlite3_value *value, uint64_t seed)
{
	int type = sqlite3_value_type(value);
	const void *bytes;
	uint64_t integer;

	if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
		bytes = sqlite3_value_blob(value);
		return XXH3_64bits_withSeed(bytes, sqlite3_value_bytes(value), seed + type);
	}
	integer = htole64(sqlite3_value_int64(value));
	return XXH3_64bits_withSeed(&integer, sizeof(integer), seed + type);
}

static int64_t checksum_of(sqlite3_value **values, int count)
{
	uint64_t hash = 0;

	for (int i = 0; i < count; i++)
		hash = hash_value(values[i], hash);
	return (int64_t)(hash & CHECKSUM_MASK);
}

static void sql_checksum_of(sqlite3_context *call, int count, sqlite3_value **values)
{
	sqlite3_result_int64(call, checksum_of(values, count));
}

static void sql_verified(sqlite3_context *call, int count, sqlite3_value **values)
{
	if (count > 0 && sqlite3_value_type(values[0]) == SQLITE_INTEGER &&
	    sqlite3_value_int64(values[0]) == checksum_of(values + 1, count - 1))
		sqlite3_result_int(call, true);
	else
		sqlite3_result_error(call, "it is damaged: a row fails its checksum", -1);
}

void checksums_register(sqlite3 *database)
{
	int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;

	sqlite3_create_function(database, "checksum_of", -1, flags, NULL, sql_checksum_of, NULL,
				NULL);
	sqlite3_create_function(database, "verified", -1, flags, NULL, sql_verified, NULL, NULL);
}
