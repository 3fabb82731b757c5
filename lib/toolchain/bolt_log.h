/* SPDX-License-Identifier: BSD-2-Clause */
/* The figures and the names in what llvm-bolt prints. */
#pragma once

#include "lib/base/base.h"

/*
 * Counts the profile's taken branches in the functions that BOLT could rewrite, before and after.
 * Each call counts with its return. Gives false if the log has no such figures.
 */
bool bolt_log_taken_branches(const char *log, uint64_t *before, uint64_t *after);

/* Shares of the profile's counts, among the functions that BOLT found by name. */
struct bolt_staleness {
	double changed; /* in functions whose code differs from what ran */
	double matched; /* of those, in blocks that BOLT recognized all the same */
};

struct bolt_staleness bolt_log_staleness(const char *log);

/* Gives the name, to free, of a function that made BOLT give up; or NULL. */
char *bolt_log_function_to_skip(const char *log);
