/* SPDX-License-Identifier: BSD-2-Clause */
/* The profile file that `record`, `import`, `capture` and `merge` write. */
#pragma once

#include "lib/base/output.h"
#include "lib/options/options.h"
#include "lib/profile/profile.h"

#define DEFAULT_PROFILE "profile.brprof"

/* The option -o, whose settings are a char[OPTION_TEXT_SIZE]. */
extern const struct option_spec profile_file_options[];

/* Opens the output. Call it before the work, so that a bad path is refused at once. */
int profile_file_open(struct output *output, const char *path);

/*
 * Finishes a profile that has been written to the output. The previous one becomes FILE.old, unless
 * it is one of `inputs`: the paths of the profiles that the new one holds whole. That list ends
 * with NULL, and may be NULL.
 */
int profile_file_commit(struct output *output, char **inputs);

/* Commits an image of the profiles, and tells the user what was written. */
int profile_file_write(struct output *output, const struct profiles *profiles);

void profile_file_announce(const char *path, const struct counters *totals);
void add_profile_totals(struct counters *sum, const struct profiles *profiles);
