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

/* To add to. It is made if it does not exist, and readers do not hold up its writer. */
int store_open_history(const char *path, struct store **result);

void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close);

/* Adds each profile as one window, all or none. One already there only takes the new date. */
int store_write(struct store *store, const struct profiles *profiles);

/* The bytes of a profile file that holds these profiles. */
int store_make_image(const struct profiles *profiles, struct buffer *image);

/* Adds what the filter takes, but not the windows in `except`, which may be NULL. */
int store_read(struct store *store, const struct filter *filter, const struct profiles *except,
	       struct profiles *into);

/* Deletes windows that ended before this time, then the oldest until the size is within limit. */
int store_prune(struct store *store, uint64_t ended_before, uint64_t size_limit, uint64_t *deleted);
