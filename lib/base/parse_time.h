/* SPDX-License-Identifier: BSD-2-Clause */
/* Points in time, as people and logs write them. */
#pragma once

#include "lib/base/base.h"

/*
 * Takes an age ("24h", "2 days ago"), "now", a count since 1970 ("@1700000000.5"), or a day with
 * an optional clock and zone ("yesterday 14:05", "20260131", "2026-01-31T14:05:00.000Z",
 * "Sat, 31 Jan 2026 14:05:00 +0100"). Without a zone, the time is local.
 *
 * Gives nanoseconds since 1970, and never 0, which callers use for "no time". What could mean two
 * times is refused with the fix. A failure leaves the result alone.
 */
int parse_time(const char *text, uint64_t *result);
