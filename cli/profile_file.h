/* SPDX-License-Identifier: BSD-2-Clause */
/* The profile file that `record` and `import` write. */
#pragma once

#include "lib/base/files.h"
#include "lib/base/options.h"
#include "lib/profile/profile.h"

/* For a char[OPTION_TEXT_SIZE]. */
extern const struct option_spec profile_file_options[];

/* Call it before the work, so that a path that cannot be written costs none. */
int profile_file_open(struct output *output, const char *path);

/* Also tells the user what was written. */
int profile_file_write(struct output *output, const struct profiles *profiles);
