/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Profiles in SQLite. A profile file and the daemon's history have one schema, which docs/format.md
 * describes. A store must not be open across a fork.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/filter.h"

struct store;

/*
 * Opens a file to read, without privilege and trusting nothing in it. One of an older format,
 * or in which a read meets damage, is read through a temporary copy and left as it is.
 */
int store_open_file(const char *path, struct store **result);

/* Opens the bytes of a profile file in the same way. The image must outlive the store. */
int store_open_image(const struct buffer *image, struct store **result);

/*
 * Opens a history to write. It is made if it does not exist, and upgraded if it has an older
 * format. Readers do not hold up its writer. This and the functions that write give -EBADMSG for a
 * store that is damaged, foreign or of a newer format.
 */
int store_open_history(const char *path, struct store **result);

/* Opens a history to read while it is written, even on a full disk. A missing one is empty. */
int store_open_live(const char *path, struct store **result);

/* Opens an existing store to write, with no checkpoint on closing. Gives NULL if there is none. */
int store_visit_history(const char *path, struct store **result);

void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close);

/* Adds each profile as one window, all or none. A window that is already stored is only redated. */
int store_write(struct store *store, const struct profiles *profiles);

/* Makes the bytes of a profile file that holds these profiles. */
int store_make_image(const struct profiles *profiles, struct buffer *image);

/* These make such an image in steps: open an empty store in memory, add to it, and serialize it. */
int store_open_memory(struct store **result);
void store_serialize(struct store *store, struct buffer *image);

uint64_t store_count_windows(struct store *store);

/* Opens an empty store in a file without a name, in $TMPDIR unless a directory was set. */
int store_open_temporary(struct store **result);
void store_set_temporary_directory(const char *directory);

/* Opens an empty store in a file without a name in $TMPDIR. `fd` reads it between transactions. */
int store_open_scratch(struct store **result, int *fd);

/* What a salvage had to leave out. */
struct damage {
	bool found;
	bool structural; /* rows may have been out of reach, and are then not counted */
	uint64_t rows;
	uint64_t samples;
};

/* Gives what a salvage of the store had to leave out, or NULL if it was never salvaged. */
const struct damage *store_damage(const struct store *store);
char *damage_describe(const struct damage *damage); /* the caller frees the text */

/* Turns a store that is open to read into a temporary copy of all its sound rows. */
int store_salvage(struct store *store);

/* Replaces the contents of the history at this path with those of the copy, all or none. */
int store_restore(struct store *copy, const char *path);

/* Joins stores into one profile file, in which each sample counts once. */
struct join;

struct joined {
	uint64_t samples;
	uint64_t branches;
	uint64_t captured; /* samples of captures, which a reader has to ask for by number */
	uint64_t repeated; /* windows that were left out, as others hold their samples */
};

/* `into` must be empty, and outlive the join. */
struct join *join_new(struct store *into);
void join_free(struct join *join);
DEFINE_CLEANUP(struct join *, join_free);

/* Adds what the filter takes, with all captures unless it names one. */
int join_add(struct join *join, struct store *from, const struct filter *filter);

/* Gives -EINVAL and the reason if the stores cannot be summed exactly. */
int join_finish(struct join *join, struct joined *joined);

/*
 * Gives what the filter takes, summed by sampling configuration, in `result`, which must be empty.
 * `pending`, which may be NULL, has windows that are on their way into the store: each is added
 * unless it has arrived.
 */
int store_read(struct store *store, const struct filter *filter, const struct profiles *pending,
	       struct profiles *result);

/* Adds the same counts to another store: as separate windows, or `summed` as store_read does. */
int store_copy(struct store *into, struct store *from, const struct filter *filter,
	       const struct profiles *pending, bool summed);

/*
 * Windows age by the store's own clock, so that setting the date deletes none. Give it a time that
 * does not jump. It never runs backwards, so the time that it took is returned.
 */
uint64_t store_set_clock(struct store *store, uint64_t now);

/* Sets the store's clock to advance with the time since boot, and to stand still between boots. */
int store_follow_uptime(struct store *store, const char *boot_id, uint64_t uptime);

typedef bool process_test(const struct process_id *process);

struct retention {
	uint64_t max_age;
	uint64_t max_size;
	uint64_t merge_after;
	process_test
		*has_ended; /* if it is set, a merge sums the brief processes that have ended */
	bool sums_pools;    /* a merge sums pools of threads, even in a process with few names */
	bool is_recording;  /* a merge keeps as many whole traces as a profile file may have */
};

/* Counts the windows that were removed from a history, by the reason for it. */
struct upkeep {
	uint64_t expired;
	uint64_t evicted;         /* deleted to keep the history within its size */
	uint64_t merged;          /* merged into other windows */
	uint64_t unsent;          /* windows that left the queue without having been uploaded */
	uint64_t deleted_samples; /* the samples in the windows that expired or were evicted */
	uint64_t deleted_until;   /* the latest end of those windows */
};

/* Deletes old windows, then the oldest until the size is within limit. Adds to `upkeep`. */
int store_prune(struct store *store, const struct retention *retention, struct upkeep *upkeep);

/* Merges one group of old windows, all or none. Gives 1 if there was one, and 0 if none is due. */
int store_coarsen(struct store *store, const struct retention *retention, struct upkeep *upkeep);

/* Gives free pages back to the file system. */
int store_shrink(struct store *store);

/* Reads and verifies the whole store. Gives -EBADMSG if anything in it is damaged. */
int store_check(struct store *store);

/*
 * While queueing is on, each window that is written joins the queue for upload to a fleet. A queued
 * window is not merged, but it is pruned like any other.
 */
void store_set_queueing(struct store *store, bool queueing);

/* Opens a history to work on its upload queue, while its writer may have it open too. */
int store_open_queue(const char *path, struct store **result);

struct queue_length {
	uint64_t windows;
	uint64_t refused;    /* the queued windows that the server has refused at least once */
	uint64_t counted_at; /* on the monotonic clock; the later of two counts is the true one */
};

int store_count_queue(struct store *store, struct queue_length *length);

/* Visits queued windows until given false: the least often refused first, then the oldest. */
typedef bool queue_visitor(const struct profile *profile, bool refused, void *context);
int store_read_queue(struct store *store, queue_visitor *visit, void *context);

/* Takes these windows out of the queue if they are confirmed, and else counts a refusal. */
int store_settle_queued(struct store *store, const struct window *windows, size_t count,
			bool confirmed);

/* Empties the upload queue without uploading, and counts its windows in upkeep->unsent. */
int store_abandon_queue(struct store *store, struct upkeep *upkeep);
