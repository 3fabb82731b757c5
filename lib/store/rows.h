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
	WINDOW_COLUMN_COUNT,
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

/* Adds the row of `counts` with this rowid to the process. */
void read_counts(struct store *store, uint64_t id, struct process *process, mapping_finder *find,
		 void *context);

/*
 * A mapping_finder for counts that are only decoded or encoded again; `context` is their process.
 * Places are stored relative to their mapping, so a stand-in that has the id as its offset will do.
 */
uint32_t stand_in_for_mapping(uint64_t id, void *context);

/* Gives the binary its segments and symbols, and verifies them against its row's `contents`. */
void read_binary_contents(struct store *store, uint64_t id, uint64_t contents,
			  struct binary *binary);

/* Stores a profile as a window with these parts, or if they are NULL as an original window. */
void write_window(struct store *store, const struct profile *profile, const struct parts *parts);
void write_window_counters(struct store *store, uint64_t id, struct window window);
void insert_counts(struct store *store, uint64_t window, uint64_t process_id,
		   const struct process *process, const uint64_t *mapping_ids);
void set_window_parts(struct store *store, uint64_t id, const struct parts *parts);

/* Renews a window's checksums after a change. It must have been verified before the change. */
void seal_window(struct store *store, uint64_t id);

/* Deletes a window with its counts and counters. */
void delete_window(struct store *store, uint64_t id);

/*
 * Visits each window that the filter takes, and then those of `pending` that are not stored, which
 * have no `parts`. The visitor has to apply the filter to the processes. It reads within the
 * caller's transaction.
 */
typedef void window_visitor(const struct profile *profile, const struct parts *parts,
			    void *context);
void read_each_window(struct store *store, const struct filter *filter,
		      const struct profiles *pending, window_visitor *visit, void *context);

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
