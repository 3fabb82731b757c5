/* SPDX-License-Identifier: BSD-2-Clause */
/* What has been counted since the daemon started: in all, and by unit or command name. */
#pragma once

#include "daemon/config/config.h"
#include "lib/profile/profile.h"
#include "lib/profile/views.h"

struct series {
	struct digest key; /* a digest of the label */
	char *label;       /* valid UTF-8 */
	uint64_t active_at;
	struct counters counters;
	uint64_t block_cycles;
	uint64_t blocks[BUCKET_COUNT]; /* ranges, by their cycles */
};

/* The rows of `series` always add up to `all`, or there are none. */
struct totals {
	struct series all;
	uint64_t samples_taken; /* as counted; the other totals are scaled to the full rate */
	uint64_t losses[LOSS_COUNT];
	struct context_counts contexts;
	struct traces traces;
	enum mode mode;
	struct metrics_settings settings;
	struct dict series;
};

/* Call this first on a zeroed struct, and again after each reload. */
void totals_configure(struct totals *totals, const struct metrics_settings *settings);
void totals_clear(struct totals *totals);

/* Resets the totals if the mode differs from the last one. */
void totals_set_mode(struct totals *totals, enum mode mode);

/* Adds a profile's counts, but not its losses: naming can still add to those. */
void totals_add(struct totals *totals, const struct profile *profile);
void totals_add_losses(struct totals *totals, const struct profile *profile);

/* Moves the counts of idle series to the label "expired". */
void totals_expire(struct totals *totals);
