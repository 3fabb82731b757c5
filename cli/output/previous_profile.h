/* SPDX-License-Identifier: BSD-2-Clause */
/* What becomes of the file that has a new profile's name: only a profile gives way, to FILE.old. */
#pragma once

#include "lib/base/output.h"

/* Gives -EEXIST if the output's name, or one that goes with it, is that of a file that must stay.
 */
int previous_profile_check(const struct output *output);

/* Renames it to FILE.old. Call previous_profile_check first. */
int previous_profile_keep(const struct output *output);

/* Removes the log of a recording of that name, which SQLite would apply to the next file. */
void previous_profile_remove_log(const struct output *output);

/* Marks a failed command's profile, which will then not push a much fuller one out of FILE.old. */
void previous_profile_mark_failed(const struct output *output);
