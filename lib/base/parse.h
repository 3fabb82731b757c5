/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses values as people type them. A failure says what was expected, and changes no result. */
#pragma once

#include "lib/base/base.h"

#define YEAR (365 * DAY + 6 * HOUR)

int parse_number(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/*
 * Parses a duration as systemd.time(7) has it: "250ms", "1.5s", "1h30m", "1 week". "m" is minutes
 * and "M" months; a lone unit may be in any case. A bare number is seconds. Gives nanoseconds.
 */
int parse_duration(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/* Parses a size such as "512K", "32m", "1 GB" or "2Gi", in powers of 1024, or in bare bytes. */
int parse_size(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/*
 * Checks a duration or a size whose misreading would delete data. It refuses a bare number, and
 * "1.500 MB", which is 1500 in much of the world. `example_unit` is for the message.
 */
int check_unambiguous(const char *text, const char *example_unit);

/* Gives the index of the word, in any letter case, in a list that ends with NULL. */
int parse_choice(const char *text, const char *const *choices);

/* Sets a flag for each CPU in a list such as "0-3,8". CPUs from `count` on are left out. */
void parse_cpu_list(const char *text, bool *cpus, size_t count);

/*
 * Parses a point in time: an age ("24h", "2 days ago"), "now", a count since 1970
 * ("@1700000000.5"), or a day with an optional clock and zone ("yesterday 14:05", "20260131",
 * "2026-01-31T14:05:00.000Z", "Sat, 31 Jan 2026 14:05:00 +0100"). Without a zone, the time is
 * local.
 *
 * Gives nanoseconds since 1970, and never 0, which callers use for "no time". What could mean two
 * times is refused with the fix. A failure leaves the result alone.
 */
int parse_time(const char *text, uint64_t *result);
