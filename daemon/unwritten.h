/* SPDX-License-Identifier: BSD-2-Clause */
/* The windows that are only in memory: closed ones that wait for the writer, then the open ones. */
#pragma once

#include "lib/profile/profile.h"

/* Starts zeroed. A closed window never changes, since a writer that died may have stored it. */
struct unwritten {
	struct profiles windows;
	size_t closed;
	uint64_t last_sequence;
	uint64_t date_lead; /* of the date over the monotonic clock, at the last drain */
	uint64_t discarded_samples;
};

/* Adds a drained profile to the open window of its recipe, or a recording's as it is. */
void unwritten_add(struct unwritten *unwritten, const struct profile *profile, bool live);

/* Whether the open windows should be written before their time. */
bool unwritten_is_large(const struct unwritten *unwritten);

void unwritten_close(struct unwritten *unwritten);

/* Frees the first so many, which are stored. */
void unwritten_forget(struct unwritten *unwritten, size_t count);
