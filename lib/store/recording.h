/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A profile file that is still growing. Like a history, it has a write-ahead log beside it, so it
 * can be read at any moment, and after its writer was killed. Sealing makes it a plain profile.
 */
#pragma once

#include "lib/store/store.h"

/* SQLite's names for the log and its index. */
#define STORE_LOG_SUFFIX "-wal"
#define STORE_INDEX_SUFFIX "-shm"

/* What the first bytes of a file say that it is. */
enum store_kind {
	STORE_FOREIGN,
	STORE_SEALED,
	STORE_LOGGED, /* a history, or a recording that was not sealed */
	STORE_LOG,
	STORE_INDEX,
};

enum store_kind store_kind_of(int fd);

/* Tells other processes, for as long as this descriptor is open, that the file is being written. */
void store_mark_in_use(int fd);
bool store_is_in_use(int fd);

struct store_summary {
	uint64_t samples;
	bool is_recording;
};

int store_summarize(const char *path, struct store_summary *summary);

/* As store_make_image, for a file that store_open_recording is to add to. */
int store_make_recording_image(const struct profiles *profiles, struct buffer *image);

/*
 * Opens the base name of `path` in a directory, which must stay open. From then on this process's
 * stores follow no symbolic link to a file, as the directory may be another user's.
 */
int store_open_recording(int directory, const char *path, struct store **result);

/* Moves the log's contents into the file, unless a reader still needs the file as it is. */
int store_checkpoint(struct store *store);

/* Merges all windows of each sampling configuration into one. Write nothing afterwards. */
int store_sum_windows(struct store *store);

/* Makes the recording one file without a log. Gives -EBUSY if a reader has it open. */
int store_seal(struct store *store);
