/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Logs what the history deletes. A deletion is logged at once if it is the first in an hour, or the
 * first under new limits. Others are added up, and logged when that hour is over.
 */
#pragma once

#include "lib/store/store.h"

/* The deletions not yet logged. A zeroed struct is ready for use. */
struct deletion_log {
	struct upkeep unlogged;
	struct retention retention; /* the limits that caused the unlogged deletions */
	uint64_t quiet_until;       /* on the monotonic clock */
};

/* Call it after every flush, also when nothing was deleted. */
void deletion_log_add(struct deletion_log *log, const struct upkeep *upkeep,
		      const struct retention *retention);

/* Logs the deletions that have not been logged yet. */
void deletion_log_flush(struct deletion_log *log);
