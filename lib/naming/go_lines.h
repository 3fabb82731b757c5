/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The source lines of running Go programs, for the daemon, which parses no binary itself. One
 * forked worker has them read by a worker program, and another adds them to a profile.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/profile.h"

bool go_lines_wanted(const struct profiles *profiles);

/* For job_start_answer, with a struct profiles. A file that cannot be read is left out. */
int go_lines_read(void *profiles, struct buffer *answer);

/* Adds the answer's positions to the profile's binaries, trusting none of them. */
void go_lines_apply(struct profile *profile, const struct buffer *answer);
