/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes a recording as it goes, in a thread, so that a slow disk holds up no drain. What cannot be
 * written waits in memory, up to a limit. Beyond that, samples are dropped and counted.
 */
#pragma once

#include "lib/base/output.h"
#include "lib/profile/profile.h"

struct recording_writer;

/* Takes over an output from profile_file_open. */
int recording_writer_new(struct output *output, struct recording_writer **result);
void recording_writer_free(struct recording_writer *writer);
DEFINE_CLEANUP(struct recording_writer *, recording_writer_free);

void recording_writer_add(struct recording_writer *writer, const struct profile *profile);

/*
 * Writes the rest, and tells the user what was written. It fails if a sample was dropped, or if the
 * profile is not under the output's name. `failed` says that the recorded command failed.
 */
int recording_writer_finish(struct recording_writer *writer, bool failed);
