/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads and writes a store's rows as structs. Only the files of this folder use these. */
#pragma once

#include "lib/codec/codec.h"
#include "lib/store/parts.h"
#include "lib/store/schema.h"

/* The columns of a window's row that struct window does not hold. */
enum {
	WINDOW_ID = 0,
	WINDOW_LAST_SEQUENCE = 21,
	WINDOW_PARTS = 24,
	WINDOW_CONTENTS = 27,
	WINDOW_COLUMN_COUNT = 29,
};

/* The start of a query whose rows suit window_of, parts_of and read_window_contents. */
#define SELECT_WINDOWS "SELECT " WINDOW_COLUMNS " FROM windows WHERE" WINDOW_VERIFIED

struct window window_of(struct store *store, sqlite3_stmt *row);
struct parts parts_of(struct store *store, sqlite3_stmt *row);

/* Adds the window's counters, and verifies that none of its rows is damaged or missing. */
void read_window_contents(struct store *store, sqlite3_stmt *row, struct window *window);

/* Verifies that a scan of all windows has missed none, given the sum of the ids that it saw. */
void verify_window_ids(struct store *store, uint64_t sum);

/* Gives the id of the stored window that is this window or has it as a part, or 0. */
uint64_t find_window(struct store *store, const struct window *window);

/* OF_PROCESS selects all rows of a process, one for each set of labels. PROCESS_OF binds it. */
#define OF_PROCESS                                                                                 \
	" WHERE pid = ?1 AND start_time = ?2 AND exec_id = ?3 AND boot_id = ?4 AND host = ?5"
#define PROCESS_OF(key)                                                                            \
	number((key)->pid), number((key)->start_time), number((key)->exec_id),                     \
		text((key)->boot_id), text((key)->host)

/* Gives the owner that all stored rows of a process share, or OWNER_UNKNOWN if it has none. */
struct owner read_owner(struct store *store, const struct process_id *key);

/* Reads a process's row, without counts. Its labels are valid until the next process is read. */
struct process read_process(struct store *store, uint64_t id);

/* Decodes the row of `counts` with this rowid as counts_decode does. Damage leaves no rows. */
void read_counts(struct store *store, uint64_t id, unsigned int kinds, struct process *process,
		 mapping_finder *find, void *context);

/* Reads counts with their mappings, and keeps the binaries that those refer to in its profile. */
struct counts_reader;

struct counts_reader *counts_reader_new(struct store *store);
void counts_reader_free(struct counts_reader *reader);
void counts_reader_read(struct counts_reader *reader, uint64_t id, unsigned int kinds,
			struct process *process);
const struct profile *counts_reader_profile(const struct counts_reader *reader);

/*
 * A mapping_finder for counts that are only looked through; `context` is their process. It adds a
 * stand-in that has the mapping's id as its offset.
 */
uint32_t stand_in_for_mapping(uint64_t id, void *context);

/* Gives the binary its segments and symbols, and verifies them against its row's `contents`. */
void read_binary_contents(struct store *store, uint64_t id, uint64_t contents,
			  struct binary *binary);

/* Adds the row of an original window, and gives its id. A window_writer has to complete it. */
uint64_t insert_window(struct store *store, const struct window *window);

/* Fill in the first three fields. The profile gives the window's counters and the binaries. */
struct window_writer {
	struct store *store;
	uint64_t id;
	const struct profile *profile;
	uint64_t *binary_ids;
	size_t binary_count;
	struct counters counters;
};

/* Adds a row of counts. Finishing writes the window's counters and the symbols, and seals it. */
void window_writer_add(struct window_writer *writer, const struct process *process);
void window_writer_finish(struct window_writer *writer);

void write_window_counters(struct store *store, uint64_t id, struct window window);
void set_window_parts(struct store *store, uint64_t id, const struct parts *parts);

/* Renews a window's checksums after a change. It must have been verified before the change. */
void seal_window(struct store *store, uint64_t id);

/* Deletes a window with its counts and counters. */
void delete_window(struct store *store, uint64_t id);

/* Deletes the processes, mappings and binaries that no counts refer to any longer. */
void delete_orphans(struct store *store);

/*
 * Makes the store a private copy of its database, in the present format. With `salvage` it looks at
 * all that can be damaged. What is damaged is left out of the copy, and counted in store->damage.
 */
int rebuild(struct store *store, bool salvage);

/* The last step of rebuild: makes the copied rows agree. With `decode`, it checks each blob too. */
void mend(struct store *copy, bool decode, struct damage *damage);

/* Calls `read` on the store. If that meets damage, it calls it again on what can be salvaged. */
int read_or_salvage(struct store *store, int (*read)(struct store *store, void *context),
		    void *context);
