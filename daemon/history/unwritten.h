/* SPDX-License-Identifier: BSD-2-Clause */
/* The windows that are only in memory: closed ones that wait for the writer, then the open ones. */
#pragma once

#include "lib/profile/profile.h"

/* Starts zeroed. A closed window never changes, since a writer that died may have stored it. */
struct unwritten {
	struct profiles windows;
	size_t closed;
	uint64_t last_sequence;
	uint64_t date_offset; /* the date minus the monotonic clock, at the last drain */
	uint64_t discarded_samples;
};

/* Adds a profile to the open window that has its sampling_config. `live` is false for a replay. */
void unwritten_add(struct unwritten *unwritten, const struct profile *profile, bool live);

/* Whether the open windows are so large that they should be written before the next flush. */
bool unwritten_is_large(const struct unwritten *unwritten);

void unwritten_close(struct unwritten *unwritten);

/* Frees the first `count` windows, once the writer has stored them. */
void unwritten_forget(struct unwritten *unwritten, size_t count);
