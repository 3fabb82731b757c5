/* SPDX-License-Identifier: BSD-2-Clause */
/* Protects a file that a new profile would replace. Only a profile is moved, to FILE.old. */
#pragma once

#include "lib/base/output.h"

/* Gives -EEXIST if the output, its SQLite log or FILE.old would replace a file that must stay. */
int previous_profile_check(const struct output *output);

/* Renames the previous profile to FILE.old. Call previous_profile_check first. */
int previous_profile_keep(const struct output *output);

/* Removes the log of a recording of that name, which SQLite would apply to the next file. */
void previous_profile_remove_log(const struct output *output);

/* Marks a failed command's profile, which will then not push a much fuller one out of FILE.old. */
void previous_profile_mark_failed(const struct output *output);
