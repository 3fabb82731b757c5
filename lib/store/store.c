/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a store, and its schema. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/store/heap.h"
#include "lib/store/sql.h"

#define APPLICATION_ID 1651667056 /* "brpp" */
#define FORMAT_VERSION 1
#define BUSY_TIMEOUT_MS 2000

#define TEXT_OF_(number) #number
#define TEXT_OF(number) TEXT_OF_(number)

/* clang-format off */
static const char schema[] =
	"PRAGMA auto_vacuum = INCREMENTAL;"
	"BEGIN IMMEDIATE;"
	"PRAGMA application_id = " TEXT_OF(APPLICATION_ID) ";"
	"PRAGMA user_version = " TEXT_OF(FORMAT_VERSION) ";"
	"CREATE TABLE windows (id INTEGER PRIMARY KEY, host TEXT NOT NULL, boot_id TEXT NOT NULL,"
	" sequence INTEGER NOT NULL, start_time INTEGER, end_time INTEGER, duration INTEGER,"
	" source TEXT NOT NULL, reason TEXT, mode TEXT NOT NULL, predicted INTEGER NOT NULL,"
	" event TEXT, filter TEXT, depth INTEGER, callers INTEGER NOT NULL, frequency INTEGER,"
	" period INTEGER, mean_period INTEGER, cpu_model TEXT, counters TEXT, capture INTEGER,"
	" slowdown INTEGER, last_sequence INTEGER NOT NULL, stored_at INTEGER NOT NULL,"
	" grain INTEGER NOT NULL DEFAULT 0, pinned INTEGER NOT NULL DEFAULT 0,"
	" UNIQUE (host, boot_id, sequence));"
	"CREATE TABLE window_counters (window INTEGER NOT NULL, name TEXT NOT NULL,"
	" value INTEGER NOT NULL, PRIMARY KEY (window, name)) WITHOUT ROWID;"
	"CREATE TABLE binaries (id INTEGER PRIMARY KEY, path TEXT NOT NULL, build_id TEXT NOT NULL,"
	" fingerprint INTEGER NOT NULL, UNIQUE (path, build_id, fingerprint));"
	"CREATE TABLE segments (binary INTEGER NOT NULL, offset INTEGER NOT NULL,"
	" address INTEGER NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (binary, offset))"
	" WITHOUT ROWID;"
	"CREATE TABLE symbols (binary INTEGER NOT NULL, offset INTEGER NOT NULL,"
	" size INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (binary, offset)) WITHOUT ROWID;"
	"CREATE TABLE processes (id INTEGER PRIMARY KEY, host TEXT NOT NULL, boot_id TEXT NOT NULL,"
	" pid INTEGER NOT NULL, start_time INTEGER NOT NULL, exec_id INTEGER NOT NULL,"
	" owner_uid INTEGER NOT NULL, owner_gid INTEGER NOT NULL, comm TEXT, exe TEXT, cgroup TEXT,"
	" unit TEXT, container TEXT, uid INTEGER NOT NULL,"
	" UNIQUE (pid, start_time, exec_id, boot_id, host));"
	"CREATE TABLE mappings (id INTEGER PRIMARY KEY, process INTEGER NOT NULL,"
	" start_address INTEGER NOT NULL, end_address INTEGER NOT NULL, offset INTEGER NOT NULL,"
	" binary INTEGER NOT NULL, last_window INTEGER NOT NULL,"
	" UNIQUE (process, start_address, end_address, offset, binary));"
	"CREATE TABLE counts (window INTEGER NOT NULL, process INTEGER NOT NULL,"
	" samples INTEGER NOT NULL, branches INTEGER NOT NULL, data BLOB NOT NULL);"
	"CREATE INDEX counts_by_window ON counts (window, process);"
	"CREATE INDEX counts_by_process ON counts (process);";
/* clang-format on */

void store_close(struct store *store)
{
	if (!store)
		return;

	sqlite3_close(store->database);
	free(store->name);
	free(store->error_message);
	free(store);
}

/* SQLite gives some names a meaning, and says little about why it cannot open a file. */
static int attach(struct store *store, const char *path, int flags)
{
	AUTO_FREE char *plain = path ? format_text("%s%s", *path == '/' ? "" : "./", path) : NULL;
	struct stat status;

	heap_watch();
	replace_text(&store->name, path ?: "the profile");
	if (path && (stat(path, &status) < 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0))
		return fail_errno("cannot read %s", path);
	if (path && !S_ISREG(status.st_mode))
		return fail(-EINVAL, "cannot read %s: it is not a regular file", path);
	if (sqlite3_open_v2(plain ?: ":memory:", &store->database, flags, NULL) != SQLITE_OK)
		return fail(-EIO, "cannot open %s: %s", store->name,
			    sqlite3_errmsg(store->database));

	sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	return 0;
}

static int check_format(struct store *store)
{
	uint64_t application = SQL_RUN(store, "PRAGMA application_id");
	uint64_t version = SQL_RUN(store, "PRAGMA user_version");
	AUTO_FREE char *newer =
		format_text("it has format %" PRIu64 ", and this brprof reads up to "
			    "%d; upgrade brprof",
			    version, FORMAT_VERSION);

	if (application != APPLICATION_ID || version == 0)
		sql_damaged(store, "it is not a brprof profile");
	else if (version > FORMAT_VERSION)
		sql_damaged(store, newer);
	return sql_result(store, "read");
}

static bool is_perf_data(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char magic[sizeof("PERFILE2")] = "";

	return file && fgets(magic, sizeof(magic), file) && same_text(magic, "PERFILE2");
}

int store_open_file(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = attach(store, path, SQLITE_OPEN_READONLY) ?: check_format(store);
	if (r == -EBADMSG && is_perf_data(path))
		return fail(r,
			    "%s is a perf.data file; turn it into a profile with 'brprof import'",
			    path);
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

int store_open_image(const struct buffer *image, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = attach(store, NULL, SQLITE_OPEN_READWRITE);
	if (r < 0)
		return r;

	sqlite3_deserialize(store->database, "main", image->data, (int64_t)image->size,
			    (int64_t)image->size, SQLITE_DESERIALIZE_READONLY);
	r = check_format(store);
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

static bool is_empty(struct store *store)
{
	return !SQL_RUN(store, "SELECT count(*) FROM sqlite_master") &&
	       !SQL_RUN(store, "PRAGMA user_version");
}

static int create_if_empty(struct store *store)
{
	if (is_empty(store))
		sql_script(store, schema);
	return sql_result(store, "open");
}

static int create_private(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? fail_errno("cannot open %s", path) : 0;
}

/*
 * SQLite shares its log's index through a file, for which a full disk has no room. It can do
 * without, if it has the database to itself.
 */
static int attach_history(struct store *store, const char *path)
{
	int r = attach(store, path, SQLITE_OPEN_READWRITE);

	if (r < 0)
		return r;
	is_empty(store);
	r = sql_result(store, "open");
	if (r != -ENOSPC)
		return r;

	sqlite3_close(TAKE(store->database));
	r = attach(store, path, SQLITE_OPEN_READWRITE);
	if (r >= 0)
		sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
	return r;
}

int store_visit_history(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r = attach_history(store, path);

	*result = NULL;
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	/* By the time it closes, the path may be another history's. */
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	if (is_empty(store))
		return sql_result(store, "open");

	r = check_format(store);
	if (r >= 0)
		*result = TAKE(store);
	return r;
}

/* It waits for the network with the file open, so it must never have the file to itself. */
int store_open_queue(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r = attach(store, path, SQLITE_OPEN_READWRITE) ?: check_format(store);

	if (r < 0)
		return r;

	sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY");
	r = sql_result(store, "open");
	if (r >= 0)
		*result = TAKE(store);
	return r;
}

int store_open_history(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = create_private(path) ?: attach_history(store, path);
	if (r >= 0)
		r = create_if_empty(store) ?: check_format(store);
	if (r < 0)
		return r;

	sql_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
			  "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF");
	r = sql_result(store, "open");
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

int store_open_memory(struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r = attach(store, NULL, SQLITE_OPEN_READWRITE) ?: create_if_empty(store);

	if (r >= 0)
		*result = TAKE(store);
	return r;
}

void store_serialize(struct store *store, struct buffer *image)
{
	sqlite3_int64 size;
	void *bytes = must(sqlite3_serialize(store->database, "main", &size, 0));

	put_bytes(image, bytes, size);
	sqlite3_free(bytes);
}

int store_make_image(const struct profiles *profiles, struct buffer *image)
{
	CLEANUP(store_close) struct store *store = NULL;
	int r = store_open_memory(&store) ?: store_write(store, profiles);

	if (r >= 0)
		store_serialize(store, image);
	return r;
}
