/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Profiles in SQLite. A profile file and the daemon's history have one schema, which docs/format.md
 * describes. A store must not be open across a fork.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/filter.h"

struct store;

/* To read only. It needs no privilege, and trusts nothing in the file. */
int store_open_file(const char *path, struct store **result);
int store_open_image(const struct buffer *image, struct store **result); /* which must outlive it */

/*
 * To add to. It is made if it does not exist, and readers do not hold up its writer. These and the
 * functions below give -EBADMSG for a store that is damaged, foreign or of a newer format.
 */
int store_open_history(const char *path, struct store **result);

/* To read beside that writer. The result is NULL if there is no history yet. */
int store_visit_history(const char *path, struct store **result);

void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close);

/* Adds each profile as one window, all or none. One already there only takes the new date. */
int store_write(struct store *store, const struct profiles *profiles);

/* The bytes of a profile file that holds these profiles. */
int store_make_image(const struct profiles *profiles, struct buffer *image);

/* The same in steps: an empty store, to add to; and its bytes. */
int store_open_memory(struct store **result);
void store_serialize(struct store *store, struct buffer *image);

/* What a store holds after joining, and how many windows it was given twice. Starts zeroed. */
struct joined {
	uint64_t samples;
	uint64_t branches;
	uint64_t repeated;
};

/* Copies what the filter takes of each window, but nothing that `into` has already. Discard `into`
 * after a failure. */
int store_join(struct store *into, struct store *from, const struct filter *filter,
	       struct joined *joined);

/*
 * Adds what the filter takes. `pending`, which may be NULL, has windows that are on their way into
 * the store: each is added unless it has arrived.
 */
int store_read(struct store *store, const struct filter *filter, const struct profiles *pending,
	       struct profiles *into);

/*
 * Windows age by the store's own clock, so that setting the date deletes none. Give it a time that
 * does not jump. It never runs backwards, so the time that it took is returned.
 */
uint64_t store_set_clock(struct store *store, uint64_t now);

struct retention {
	uint64_t max_age;
	uint64_t max_size;
	uint64_t merge_after;
};

/* How many windows went, and why. */
struct upkeep {
	uint64_t expired;
	uint64_t evicted; /* for room */
	uint64_t merged;  /* into others */
	uint64_t unsent;  /* left the queue without having been uploaded */
};

/* Deletes old windows, then the oldest until the size is within limit. Adds to `upkeep`. */
int store_prune(struct store *store, const struct retention *retention, struct upkeep *upkeep);

/* Merges one group of old windows, all or none. Gives 1 if there was one, and 0 if none is due. */
int store_coarsen(struct store *store, const struct retention *retention, struct upkeep *upkeep);

/* Gives free pages back to the file system. */
int store_shrink(struct store *store);

/* Reads all of it. */
int store_check(struct store *store);

/*
 * The queue for a fleet. While this is set, each window that is written joins it. It is not merged
 * until it leaves, but it is pruned like any other.
 */
void store_set_queueing(struct store *store, bool queueing);

/* To work on the queue beside the history's writer. */
int store_open_queue(const char *path, struct store **result);

struct queue_length {
	uint64_t windows;
	uint64_t refused;    /* of those, at least once */
	uint64_t counted_at; /* on the monotonic clock; the later of two counts is the true one */
};

int store_count_queue(struct store *store, struct queue_length *length);

/* Visits its windows until told to stop: the least often refused first, and of those the oldest. */
typedef bool queue_visitor(const struct profile *profile, bool refused, void *context);
int store_read_queue(struct store *store, queue_visitor *visit, void *context);

/* Takes these windows out of the queue if they are confirmed, and else counts a refusal. */
int store_settle_queued(struct store *store, const struct window *windows, size_t count,
			bool confirmed);

/* Empties it, and adds to `upkeep`. */
int store_abandon_queue(struct store *store, struct upkeep *upkeep);
