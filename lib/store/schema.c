/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/schema.h"

#include <inttypes.h>

#define APPLICATION_ID 1651667056 /* "brpp" in ASCII */

#define TEXT_OF_(number) #number
#define TEXT_OF(number) TEXT_OF_(number)

/* Triggers are off in brprof, so these fire only for other programs, and tell edits from damage. */
#define NOTE_EDITS(table)                                                                          \
	"CREATE TRIGGER " table "_edited AFTER UPDATE ON " table                                   \
	" BEGIN UPDATE head SET edited = 1; END;"

/* The schema must fit the file's first page, which a salvage replaces if the schema is damaged. */
/* clang-format off */
static const char schema[] =
	"PRAGMA auto_vacuum = INCREMENTAL;"
	"BEGIN IMMEDIATE;"
	"PRAGMA application_id = " TEXT_OF(APPLICATION_ID) ";"
	"PRAGMA user_version = " TEXT_OF(FORMAT_VERSION) ";"

	"CREATE TABLE head (contents INTEGER NOT NULL, edited INTEGER, boot_id TEXT,"
	" clock_lead INTEGER, checksum INTEGER);"
	"INSERT INTO head (contents) VALUES (0);"

	"CREATE TABLE windows (id INTEGER PRIMARY KEY, host TEXT NOT NULL, boot_id TEXT NOT NULL,"
	" sequence INTEGER NOT NULL, start_time INTEGER, end_time INTEGER, duration INTEGER,"
	" source TEXT NOT NULL, reason TEXT, mode TEXT NOT NULL, predicted INTEGER NOT NULL,"
	" event TEXT, filter TEXT, depth INTEGER, callers INTEGER NOT NULL, frequency INTEGER,"
	" period INTEGER, mean_period INTEGER, cpu_model TEXT, counters TEXT, capture INTEGER,"
	" slowdown INTEGER, last_sequence INTEGER NOT NULL, stored_at INTEGER NOT NULL,"
	" grain INTEGER DEFAULT 0, pinned INTEGER DEFAULT 0, parts BLOB, summed INTEGER,"
	" total INTEGER, contents INTEGER, burst_interval INTEGER, checksum INTEGER);"

	"CREATE TABLE window_counters (window INTEGER NOT NULL, name TEXT NOT NULL,"
	" value INTEGER NOT NULL, checksum INTEGER, PRIMARY KEY (window, name)) WITHOUT ROWID;"

	"CREATE TABLE binaries (id INTEGER PRIMARY KEY, path TEXT NOT NULL, build_id TEXT NOT NULL,"
	" fingerprint INTEGER NOT NULL, contents INTEGER, checksum INTEGER,"
	" UNIQUE (path, build_id, fingerprint));"

	"CREATE TABLE segments (binary INTEGER NOT NULL, offset INTEGER NOT NULL,"
	" address INTEGER NOT NULL, size INTEGER NOT NULL, checksum INTEGER,"
	" PRIMARY KEY (binary, offset)) WITHOUT ROWID;"

	"CREATE TABLE symbols (binary INTEGER NOT NULL, offset INTEGER NOT NULL,"
	" size INTEGER NOT NULL, name TEXT NOT NULL, checksum INTEGER,"
	" PRIMARY KEY (binary, offset)) WITHOUT ROWID;"

	"CREATE TABLE processes (id INTEGER PRIMARY KEY, host TEXT NOT NULL, boot_id TEXT NOT NULL,"
	" pid INTEGER NOT NULL, start_time INTEGER NOT NULL, exec_id INTEGER NOT NULL,"
	" owner_uid INTEGER NOT NULL, owner_gid INTEGER NOT NULL, comm TEXT, exe TEXT, cgroup TEXT,"
	" unit TEXT, container TEXT, uid INTEGER NOT NULL, label_set INTEGER NOT NULL,"
	" thread TEXT, checksum INTEGER,"
	" UNIQUE (pid, start_time, exec_id, boot_id, host, label_set));"

	"CREATE TABLE mappings (id INTEGER PRIMARY KEY, process INTEGER NOT NULL,"
	" start_address INTEGER NOT NULL, end_address INTEGER NOT NULL, offset INTEGER NOT NULL,"
	" binary INTEGER NOT NULL, last_window INTEGER NOT NULL, checksum INTEGER,"
	" UNIQUE (process, start_address, end_address, offset, binary));"

	"CREATE TABLE counts (window INTEGER NOT NULL, process INTEGER NOT NULL,"
	" samples INTEGER NOT NULL, branches INTEGER NOT NULL, checksum INTEGER,"
	" data BLOB NOT NULL);"
	"CREATE INDEX counts_by_window ON counts (window, process);"
	"CREATE INDEX counts_by_process ON counts (process);"

	NOTE_EDITS("windows") NOTE_EDITS("processes") NOTE_EDITS("binaries") NOTE_EDITS("symbols");
/* clang-format on */

void schema_create(struct store *store)
{
	sql_script(store, schema);
}

int schema_check(struct store *store)
{
	uint64_t application = SQL_RUN(store, "PRAGMA application_id");
	uint64_t version = SQL_RUN(store, "PRAGMA user_version");
	AUTO_FREE char *newer = xasprintf("it has format %" PRIu64
					  ", and this brprof reads up to %d; upgrade brprof",
					  version, FORMAT_VERSION);

	store->version = application == APPLICATION_ID ? version : 0;
	if (!store->version)
		sql_damaged(store, "it is not a brprof profile");
	else if (version > FORMAT_VERSION)
		sql_damaged(store, newer);
	store->is_unchecked = version == 1 || SQL_RUN(store, "SELECT edited FROM head");
	return sql_result(store, "read");
}
