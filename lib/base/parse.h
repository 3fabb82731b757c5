/* SPDX-License-Identifier: BSD-2-Clause */
/* Values as people type them. A failure says what was expected, and leaves the result alone. */
#pragma once

#include "lib/base/base.h"

int parse_number(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/* "250ms", "1.5s", "10m", "24h", "7d", "2w"; a bare number is seconds. Gives nanoseconds. */
int parse_duration(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/* "512K", "32M", "1 GB", in powers of 1024; a bare number is bytes. */
int parse_size(const char *text, uint64_t low, uint64_t high, uint64_t *result);

/*
 * "24h" or "24h ago"; "now"; "@1700000000.5" or the same without the sign; "2026-01-31 14:05",
 * where the time, its seconds and a zone are optional. Gives nanoseconds since 1970.
 */
int parse_time(const char *text, uint64_t *result);

/* The index of the word, in any letter case, in a list that ends with NULL. */
int parse_choice(const char *text, const char *const *choices);

/* The CPUs of a kernel list such as "0-3,8", as flags. Those from `count` on are left out. */
void parse_cpu_list(const char *text, bool *cpus, size_t count);
