/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/recording.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/store/heap.h"
#include "lib/store/sql.h"

/* SQLite's file layout, from https://sqlite.org/fileformat2.html and walformat.html. */
#define HEADER_SIZE 100
#define DATABASE_MAGIC "SQLite format 3"
#define WRITE_VERSION_AT 18
#define READ_VERSION_AT 19
#define VERSION_WITH_LOG 2
#define APPLICATION_AT 68
#define LOG_MAGIC "\x37\x7f\x06"
#define INDEX_VERSION 3007000

#define APPLICATION "brpp"

/*
 * The byte that is locked to mark a file as in use. SQLite keeps the page at 1 GiB for locks, and
 * uses its first 512 bytes. flock will not do: on a network file system it would lock those too.
 */
#define IN_USE_BYTE (GIB + 512)

enum store_kind store_kind_of(int fd)
{
	static const uint32_t index_version = INDEX_VERSION, unused_index = 0;
	char header[HEADER_SIZE] = "";

	if (pread(fd, header, sizeof(header), 0) < 0)
		return STORE_FOREIGN;
	if (memcmp(header, LOG_MAGIC, strlen(LOG_MAGIC)) == 0)
		return STORE_LOG;
	if (memcmp(header, &index_version, sizeof(index_version)) == 0 ||
	    memcmp(header, &unused_index, sizeof(unused_index)) == 0)
		return STORE_INDEX;
	if (memcmp(header, DATABASE_MAGIC, sizeof(DATABASE_MAGIC)) != 0 ||
	    memcmp(header + APPLICATION_AT, APPLICATION, strlen(APPLICATION)) != 0)
		return STORE_FOREIGN;
	return header[READ_VERSION_AT] == VERSION_WITH_LOG ? STORE_LOGGED : STORE_SEALED;
}

static struct flock in_use_lock(void)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = IN_USE_BYTE, .l_len = 1 };
}

void store_mark_in_use(int fd)
{
	struct flock lock = in_use_lock();

	fcntl(fd, F_OFD_SETLK, &lock);
}

bool store_is_in_use(int fd)
{
	struct flock lock = in_use_lock();

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int store_summarize(const char *path, struct store_summary *summary)
{
	CLEANUP(store_close) struct store *store = NULL;
	struct store_summary found;
	int r;

	r = store_open_file(path, &store);
	if (r < 0)
		return r;

	found.samples = SQL_RUN(store, "SELECT sum(samples) FROM counts");
	found.is_recording = SQL_RUN(store, "SELECT min(sequence) >= ? FROM windows",
				     number(RECORDING_SEQUENCE));
	r = sql_result(store, "read");
	if (r < 0)
		return r;

	*summary = found;
	return 0;
}

/* Patches the header to use a log. SQLite itself would use a journal, which a kill could leave. */
int store_make_recording_image(const struct profiles *profiles, struct buffer *image)
{
	int r = store_make_image(profiles, image);

	if (r < 0)
		return r;
	image->data[WRITE_VERSION_AT] = VERSION_WITH_LOG;
	image->data[READ_VERSION_AT] = VERSION_WITH_LOG;
	return 0;
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *result)
{
	(void)vfs;
	return snprintf(result, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* Stops SQLite from resolving a path's links, so that its O_NOFOLLOW applies to the path given. */
static void stop_resolving_links(void)
{
	static sqlite3_vfs vfs;

	if (vfs.zName)
		return;

	heap_watch();
	vfs = *sqlite3_vfs_find(NULL);
	vfs.zName = "brprof-recording";
	vfs.xFullPathname = keep_path;
	sqlite3_vfs_register(&vfs, true);
}

int store_open_recording(int directory, const char *path, struct store **result)
{
	AUTO_FREE char *pinned = xasprintf("/proc/self/fd/%d/%s", directory, base_name(path));
	CLEANUP(store_close) struct store *store = NULL;
	int r;

	stop_resolving_links();
	r = store_visit_history(pinned, &store);
	if (r < 0)
		return fail(r, "cannot add to %s: %s", path, error_text(r));
	if (!store)
		return fail(-ENOENT, "cannot add to %s: it was removed", path);

	replace_text(&store->name, path);
	sql_script(store, "PRAGMA busy_timeout = 100; PRAGMA synchronous = NORMAL;"
			  "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF");
	r = sql_result(store, "open");
	if (r < 0)
		return r;

	*result = TAKE(store);
	return 0;
}

int store_checkpoint(struct store *store)
{
	sql_script(store, "PRAGMA wal_checkpoint(TRUNCATE)");
	return sql_result(store, "write");
}

/* With the clock at its maximum, every window is due for the coarsest span, of over a century. */
int store_sum_windows(struct store *store)
{
	const struct retention retention = { .merge_after = 365 * DAY, .is_recording = true };
	struct upkeep upkeep = { 0 };
	int r;

	store_set_clock(store, INT64_MAX);
	do
		r = store_coarsen(store, &retention, &upkeep);
	while (r > 0);
	if (r < 0)
		return r;
	return store_shrink(store);
}

/* With the journal in memory, sealing is one write of the first page, and leaves no other file. */
int store_seal(struct store *store)
{
	sql_script(store, "PRAGMA journal_mode = MEMORY");
	return sql_result(store, "write");
}
