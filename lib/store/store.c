/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a store. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/store/heap.h"
#include "lib/store/rows.h"

void store_close(struct store *store)
{
	if (!store)
		return;
	sql_release(store);
	sqlite3_close(store->database);
	free(store->name);
	free(store->error_message);
	free(store);
}

/* Makes a URI of a path: SQLite gives some plain names a meaning, and only a URI has parameters. */
static char *uri_of(const char *path, const char *parameters)
{
	sqlite3_str *uri = sqlite3_str_new(NULL);
	char *copy, *whole;

	sqlite3_str_appendall(uri, *path == '/' ? "file://" : "file:./");
	for (const char *next = path; *next; next++)
		sqlite3_str_appendf(uri, strchr("%?#", *next) ? "%%%02x" : "%c", *next);
	sqlite3_str_appendf(uri, "?%s", parameters);
	whole = must(sqlite3_str_finish(uri));
	copy = xstrdup(whole);
	sqlite3_free(whole);
	return copy;
}

/* Opens a file, after checks of its own, as SQLite says little about why it cannot open one. */
static int attach_file(struct store *store, const char *path, int flags, const char *parameters)
{
	AUTO_FREE char *uri = NULL;
	struct stat status;

	replace_text(&store->name, path);
	store->is_file = true;
	if (stat(path, &status) < 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0)
		return fail_errno("cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return fail(-EINVAL, "cannot read %s: it is not a regular file", path);

	heap_watch();
	uri = uri_of(path, parameters);
	return sql_attach(store, uri, flags | SQLITE_OPEN_URI);
}

/* Makes sure that the store has valid checksums. An older or a damaged one is copied for that. */
static int prepare_to_read(struct store *store)
{
	int r = schema_check(store);

	if (r == -EBADMSG)
		return store_salvage(store);
	if (r < 0)
		return r;
	return store->is_unchecked ? rebuild(store, false) : 0;
}

static bool is_empty(struct store *store)
{
	return !SQL_RUN(store, "SELECT count(*) FROM sqlite_master") &&
	       !SQL_RUN(store, "PRAGMA user_version") && !store->error;
}

/*
 * To read a history, SQLite needs a log and its index beside the file. A reader who cannot have
 * them, as in another user's folder or on a full disk, does without, and so without locks.
 */
static int attach_to_read(struct store *store, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *log = xasprintf("%s-wal", real ?: path);
	struct stat status;
	int r;

	r = attach_file(store, path, SQLITE_OPEN_READONLY, "");
	if (r < 0)
		return r;

	is_empty(store);
	r = sql_result(store, "read");
	if (r == -EBUSY)
		return r;
	if (r >= 0 || r == -EBADMSG)
		return 0;

	if (stat(log, &status) < 0 || status.st_size == 0)
		return attach_file(store, path, SQLITE_OPEN_READONLY, "immutable=1");
	if (faccessat(AT_FDCWD, log, R_OK, AT_EACCESS) < 0)
		return fail_errno("cannot read %s, which holds a part of %s", log, path);

	r = attach_file(store, path, SQLITE_OPEN_READONLY, "vfs=unix-none");
	if (r < 0)
		return r;

	sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
	return 0;
}

static bool is_perf_data(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char magic[sizeof("PERFILE2")] = "";

	return file && fgets(magic, sizeof(magic), file) && streq(magic, "PERFILE2");
}

int store_open_file(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = attach_to_read(store, path);
	if (r < 0)
		return r;

	r = prepare_to_read(store);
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

	store->name = xstrdup("the profile");
	r = sql_attach(store, ":memory:", SQLITE_OPEN_READWRITE);
	if (r < 0)
		return r;

	sqlite3_deserialize(store->database, "main", image->data, (int64_t)image->size,
			    (int64_t)image->size, SQLITE_DESERIALIZE_READONLY);
	r = prepare_to_read(store);
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

static int create_if_empty(struct store *store)
{
	if (is_empty(store))
		schema_create(store);
	return sql_result(store, "open");
}

/*
 * SQLite shares its log's index through a file, for which a full disk has no room, and which some
 * file systems cannot map. It can do without, if it has the database to itself.
 */
static int attach_history(struct store *store, const char *path)
{
	int r;

	r = attach_file(store, path, SQLITE_OPEN_READWRITE, "");
	if (r < 0)
		return r;

	is_empty(store);
	r = sql_result(store, "open");
	if (r != -ENOSPC && r != -ENODEV)
		return r;

	r = attach_file(store, path, SQLITE_OPEN_READWRITE, "");
	if (r < 0)
		return r;

	sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
	return 0;
}

/* Opens a history that its writer may have open. The database is NULL if there is none yet. */
static int attach_beside_writer(struct store *store, const char *path)
{
	int r = attach_history(store, path);

	if (r < 0 && r != -EBADMSG)
		return r == -ENOENT ? 0 : r;

	/* No checkpoint on closing: by then the path and its log may belong to a new history. */
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	if (is_empty(store)) {
		sql_release(store);
		sqlite3_close(TAKE(store->database));
	}
	return 0;
}

int store_visit_history(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	*result = NULL;
	r = attach_beside_writer(store, path);
	if (r < 0 || !store->database)
		return r;

	r = schema_check(store);
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

int store_open_live(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = attach_beside_writer(store, path);
	if (r < 0)
		return r;
	if (!store->database)
		return store_open_memory(result);

	store->copy_to_memory = true;
	r = prepare_to_read(store);
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

/* The uploader waits for the network with the file open, so it must never lock it exclusively. */
int store_open_queue(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = attach_file(store, path, SQLITE_OPEN_READWRITE, "");
	if (r < 0)
		return r;

	r = schema_check(store);
	if (r < 0)
		return r;
	if (store->version < FORMAT_VERSION)
		return fail(-EAGAIN, "%s has not yet been upgraded to format %d", path,
			    FORMAT_VERSION);

	sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY");
	r = sql_result(store, "open");
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

/* Creates the file before SQLite opens it: closing a descriptor later would drop SQLite's locks. */
static int attach_or_create(struct store *store, const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), r;

	if (fd < 0)
		return fail_errno("cannot open %s", path);
	close(fd);

	r = attach_history(store, path);
	if (r < 0)
		return r;

	return create_if_empty(store);
}

/* The restore is one transaction, so after a kill or on a full disk the history is as it was. */
int store_restore(struct store *copy, const char *path)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	sqlite3_backup *backup;
	int r, code;

	r = attach_or_create(store, path);
	if (r < 0)
		return r;

	backup = sqlite3_backup_init(store->database, "main", copy->database, "main");
	code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(store->database);
	sqlite3_backup_finish(backup);
	sql_check(store, code);
	sql_script(store, "PRAGMA wal_checkpoint(TRUNCATE)");
	return sql_result(store, "write");
}

static int upgrade_history(struct store *store, const char *path)
{
	int r;

	r = rebuild(store, false);
	if (r < 0)
		return r;
	if (store->damage.found)
		return fail(-EBADMSG, "cannot upgrade %s: it is damaged", path);

	r = store_restore(store, path);
	if (r < 0)
		return r;

	return attach_history(store, path);
}

int store_open_history(const char *path, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	r = attach_or_create(store, path);
	if (r < 0)
		return r;

	r = schema_check(store);
	if (r < 0)
		return r;

	r = store->is_unchecked ? upgrade_history(store, path) : 0;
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

static int open_empty(const char *location, struct store **result)
{
	CLEANUP(store_close) struct store *store = NEW(struct store);
	int r;

	store->name = xstrdup("the profile");
	r = sql_attach(store, location, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
	if (r < 0)
		return r;

	r = create_if_empty(store);
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

int store_open_memory(struct store **result)
{
	return open_empty(":memory:", result);
}

int store_open_temporary(struct store **result)
{
	return open_empty("", result);
}

int store_open_scratch(struct store **result, int *fd)
{
	AUTO_FREE char *path = xasprintf("%s/brprof-XXXXXX", temporary_directory());
	CLEANUP(store_close) struct store *store = NEW(struct store);
	AUTO_CLOSE int file = mkostemp(path, O_CLOEXEC);
	int r;

	if (file < 0)
		return fail_errno("cannot make a temporary file in %s (see TMPDIR)",
				  temporary_directory());

	r = attach_file(store, path, SQLITE_OPEN_READWRITE, "");
	unlink(path);
	if (r < 0)
		return r;

	free(store->name);
	store->name = xasprintf("a temporary file in %s (see TMPDIR)", temporary_directory());
	sql_script(store, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;"
			  "PRAGMA secure_delete = OFF");
	r = create_if_empty(store);
	if (r < 0)
		return r;

	*result = TAKE(store);
	*fd = take_fd(&file);
	return 0;
}

void store_set_temporary_directory(const char *directory)
{
	heap_watch();
	sqlite3_temp_directory = must(sqlite3_mprintf("%s", directory));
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
	int r;

	r = store_open_memory(&store);
	if (r < 0)
		return r;

	r = store_write(store, profiles);
	if (r < 0)
		return r;

	store_serialize(store, image);
	return 0;
}
