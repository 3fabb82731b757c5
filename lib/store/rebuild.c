/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copying a database's sound rows into a new one. That both salvages a damaged store and upgrades
 * one of an older format, so that everything else reads one format and stops at any damage.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/store/rows.h"

/* A scan skips a key that it cannot read, and gives up after this many failures in one table. */
#define MAX_FAILURES 65536

/* A whole subtree may be unreadable, so the skip grows by one key after this many failures. */
#define FAILURES_A_STEP 64

/* The first page's fields that describe other pages: their number, and the list of free ones. */
#define PAGE_SIZE 4096
#define PAGE_COUNTS_AT 28
#define PAGE_COUNTS_SIZE 12

/* Format 1 did not mark summed windows, which downloads had. Only a history surely has none. */
#define MAY_BE_SUMMED "stored_at = 0 AND sequence = last_sequence AND sequence >> 62 = 0"

static const struct table {
	const char *name;
	const char *key;       /* the integer column by which the table is ordered first */
	const char *checked;   /* the columns that the checksum covers */
	const char *unchecked; /* the other columns, each after a comma */
	const char *format_1;  /* the SQL for the checked columns in format 1, if it differs */
} tables[] = {
	{ "windows", "id", WINDOW_COLUMNS, ", grain, pinned",
	  WINDOW_DESCRIPTION ", NULL, " MAY_BE_SUMMED ", NULL, NULL, NULL" },
	{ "window_counters", "window", COUNTER_COLUMNS, "" },
	{ "binaries", "id", BINARY_COLUMNS, "", "id, path, build_id, fingerprint, NULL" },
	{ "segments", "binary", SEGMENT_COLUMNS, "" },
	{ "symbols", "binary", SYMBOL_COLUMNS, "" },
	{ "processes", "id", PROCESS_COLUMNS, "", PROCESS_DESCRIPTION ", 0, NULL" },
	{ "mappings", "id", MAPPING_COLUMNS, "" },
	{ "counts", "rowid", COUNTS_COLUMNS, ", data, rowid" },
};

/* A scan of one table. The first two columns of `rows` are the key and whether the row is sound. */
struct scan {
	struct store *copy;
	sqlite3_stmt *rows;
	sqlite3_stmt *insert;
	int direction;
	uint64_t unsound;
	uint64_t failures;
};

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize);

static sqlite3_stmt *prepare_scan(struct store *store, const struct table *table, int direction)
{
	const char *checked =
		store->version == 1 && table->format_1 ? table->format_1 : table->checked;
	AUTO_FREE char *checksum = xasprintf("checksum_of(%s)", checked);
	AUTO_FREE char *sound =
		store->is_unchecked ? xstrdup("1") : xasprintf("checksum IS %s", checksum);
	AUTO_FREE char *query =
		xasprintf("SELECT %s, %s, %s, %s%s FROM %s WHERE %s %s ? ORDER BY 1 %s", table->key,
			  sound, checksum, checked, table->unchecked, table->name, table->key,
			  direction > 0 ? ">=" : "<=", direction > 0 ? "" : "DESC");
	sqlite3_stmt *rows = NULL;

	sqlite3_prepare_v2(store->database, query, -1, &rows, NULL);
	return rows;
}

static sqlite3_stmt *prepare_insert(struct store *copy, const struct table *table, int columns)
{
	AUTO_FREE char *values = NULL, *statement = NULL;
	sqlite3_stmt *insert = NULL;

	for (int i = 0; i < columns; i++)
		text_extend(&values, ", ", xstrdup("?"));
	statement = xasprintf("INSERT OR IGNORE INTO %s (checksum, %s%s) VALUES (%s)", table->name,
			      table->checked, table->unchecked, values);
	sql_check(copy, sqlite3_prepare_v2(copy->database, statement, -1, &insert, NULL));
	return insert;
}

static void copy_row(struct scan *scan)
{
	for (int i = 2; i < sqlite3_column_count(scan->rows); i++)
		sqlite3_bind_value(scan->insert, i - 1, sqlite3_column_value(scan->rows, i));
	sql_next(scan->copy, scan->insert);
	sqlite3_reset(scan->insert);
}

/* Copies from this key on, and moves it to the last sound row. Gives true at the table's end. */
static bool scan_from(struct scan *scan, int64_t *key)
{
	int code;

	sqlite3_reset(scan->rows);
	sqlite3_bind_int64(scan->rows, 1, *key);
	while ((code = sqlite3_step(scan->rows)) == SQLITE_ROW && !scan->copy->error) {
		int64_t found = sqlite3_column_int64(scan->rows, 0);

		if (!column_number(scan->rows, 1)) {
			scan->unsound++;
			continue;
		}
		copy_row(scan);
		if (scan->direction > 0 ? found > *key : found < *key)
			*key = found;
	}
	sql_die_if_out_of_memory(code);
	return code == SQLITE_DONE || scan->copy->error;
}

/* Copies a table's sound rows, and gives the number of rows that fail their checksum. */
static uint64_t scan_table(struct store *store, struct store *copy, const struct table *table,
			   int direction, struct damage *damage)
{
	CLEANUP(sqlite3_finalize) sqlite3_stmt *rows = prepare_scan(store, table, direction);
	CLEANUP(sqlite3_finalize) sqlite3_stmt *insert = NULL;
	struct scan scan = { .copy = copy, .rows = rows, .direction = direction };
	int64_t key = direction > 0 ? 0 : INT64_MAX;

	if (!rows) {
		damage->structural = true;
		return 0;
	}

	insert = prepare_insert(copy, table, sqlite3_column_count(rows) - 2);
	scan.insert = insert;
	while (!scan_from(&scan, &key) && scan.failures++ < MAX_FAILURES) {
		int64_t step = direction * (1 + (int64_t)scan.failures / FAILURES_A_STEP);

		damage->structural = true;
		if (__builtin_add_overflow(key, step, &key))
			break;
	}
	return scan.unsound;
}

/* After damage a table is also scanned backward, to reach rows that share a damaged one's key. */
static void copy_tables(struct store *store, struct store *copy, struct damage *damage)
{
	for (const struct table *table = tables; table < tables + LENGTH(tables); table++) {
		damage->rows += scan_table(store, copy, table, 1, damage);
		if (damage->structural)
			scan_table(store, copy, table, -1, damage);
	}
}

/* Hashes the schema. VACUUM may swap the tables' root pages, so those are summed in any order. */
static uint64_t schema_checksum(struct store *store)
{
	uint64_t checksum = SQL_RUN(store, "SELECT sum(checksum_of(type, name, tbl_name, sql) +"
					   " checksum_of(rootpage)) FROM sqlite_master");

	return sql_result(store, "read") < 0 ? 0 : checksum;
}

struct mapped_file {
	uint8_t *bytes;
	size_t size;
};

static void unmap_file(struct mapped_file *file)
{
	if (file->bytes)
		munmap(file->bytes, file->size);
}

/* Reopens the store on a private mapping of its file, in which the first page is a new store's. */
static int replace_first_page(struct store *store, struct store *fresh, struct mapped_file *file)
{
	AUTO_BUFFER struct buffer image = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat status;
	void *bytes;
	int r;

	r = sql_attach(store, ":memory:", SQLITE_OPEN_READWRITE);
	if (r < 0)
		return r;

	fd = open(store->name, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno("cannot read %s", store->name);
	if (status.st_size < PAGE_SIZE)
		return -EBADMSG;

	bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd,
		     0);
	if (bytes == MAP_FAILED)
		return fail_errno("cannot read %s", store->name);
	*file = (struct mapped_file){ bytes, status.st_size };

	store_serialize(fresh, &image);
	memcpy(file->bytes, image.data, PAGE_SIZE);
	memset(file->bytes + PAGE_COUNTS_AT, 0, PAGE_COUNTS_SIZE);
	sqlite3_deserialize(store->database, "main", file->bytes, status.st_size, status.st_size,
			    SQLITE_DESERIALIZE_READONLY);
	store->version = FORMAT_VERSION;
	store->is_unchecked = false;
	return 0;
}

static bool is_intact(struct store *store)
{
	bool intact = SQL_RUN(store, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)");

	return sql_result(store, "read") >= 0 && intact;
}

/* Makes `copy` hold the store's sound rows. The store is of no use afterwards. */
static int copy_store(struct store *store, struct store *copy, bool salvage, struct damage *damage)
{
	__attribute__((cleanup(unmap_file))) struct mapped_file file = { 0 };
	bool has_schema = schema_check(store) >= 0 &&
			  (store->is_unchecked || schema_checksum(store) == schema_checksum(copy));
	int r;

	if (store->version > FORMAT_VERSION || (!has_schema && !store->is_file))
		return -EBADMSG;
	if (!has_schema) {
		damage->structural = true;
		r = replace_first_page(store, copy, &file);
		if (r < 0)
			return r;
	}

	if (salvage && !is_intact(store))
		damage->structural = true;

	sql_script(store, "BEGIN");
	sql_script(copy, "PRAGMA journal_mode = MEMORY; PRAGMA temp_store = MEMORY; BEGIN");
	copy_tables(store, copy, damage);
	sql_result(store, "read");
	sqlite3_close(TAKE(store->database));

	mend(copy, salvage || damage->structural, damage);
	if (!has_schema && !SQL_RUN(copy, "SELECT count(*) FROM windows") && !copy->error)
		return -EBADMSG;
	return sql_result(copy, "write");
}

int rebuild(struct store *store, bool salvage)
{
	CLEANUP(store_close) struct store *copy = NULL;
	int r;

	r = store->copy_to_memory ? store_open_memory(&copy) : store_open_temporary(&copy);
	if (r < 0)
		return r;
	free(copy->name);
	copy->name = xasprintf("a temporary copy of %s", store->name);

	r = copy_store(store, copy, salvage, &store->damage);
	if (r < 0) {
		sqlite3_close(TAKE(store->database));
		return r;
	}

	store->database = TAKE(copy->database);
	store->is_file = store->is_unchecked = false;
	store->version = FORMAT_VERSION;
	store->damage.found |= salvage || store->damage.structural;
	return 0;
}

/* If nothing can be salvaged, this reports the damage that was met first, as the most telling. */
int store_salvage(struct store *store)
{
	AUTO_FREE char *first = xstrdup(store->error_message ?: "it is damaged");
	int r = rebuild(store, true);

	return r == -EBADMSG ? fail(r, "cannot read %s: %s", store->name, first) : r;
}

int read_or_salvage(struct store *store, int (*read)(struct store *store, void *context),
		    void *context)
{
	int r = read(store, context);

	if (r != -EBADMSG)
		return r;

	r = store_salvage(store);
	if (r < 0)
		return r;

	return read(store, context);
}

const struct damage *store_damage(const struct store *store)
{
	return store->damage.found ? &store->damage : NULL;
}

char *damage_describe(const struct damage *damage)
{
	char *lost = NULL;

	if (damage->rows)
		lost = xasprintf("%s row%s could not be read", GROUPED(damage->rows),
				 damage->rows == 1 ? "" : "s");
	if (damage->structural)
		text_extend(&lost, ", ", xstrdup("its structure is broken"));
	if (!lost)
		lost = xstrdup("its rows did not agree with each other");
	if (damage->samples)
		text_extend(&lost, ", and ",
			    xasprintf("%s%s sample%s lost", damage->structural ? "at least " : "",
				      GROUPED(damage->samples),
				      damage->samples == 1 ? " is" : "s are"));
	else if (!damage->structural)
		text_extend(&lost, ", and ", xstrdup("no process has lost a sample"));
	return lost;
}
