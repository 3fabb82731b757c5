/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The file that `record` adds windows to. It takes the output's name with its first window, and
 * takes it again, whole, if it or its directory is removed. For an output that is a stream, it is
 * an unnamed file in $TMPDIR, which is copied out at the end.
 */
#pragma once

#include "lib/base/output.h"
#include "lib/profile/profile.h"

struct recording_file;

/* Takes over an output from profile_file_open. Fails if there is no room for an empty profile. */
int recording_file_new(struct output *output, struct recording_file **result);
void recording_file_free(struct recording_file *file);
DEFINE_CLEANUP(struct recording_file *, recording_file_free);

/* If another program has written over the file, gives it up. The next write starts a new one. */
bool recording_file_abandon_if_overwritten(struct recording_file *file);

/* Adds each profile as a window, all or none. It sets their sequences. */
int recording_file_write(struct recording_file *file, struct profiles *profiles);

/*
 * Call this before the last write. It frees the room that was reserved for that write. A file that
 * has lost its name for good, or cannot be opened where it is, moves to $TMPDIR.
 */
void recording_file_prepare_end(struct recording_file *file);

/* Turns the recording into one plain file. `failed` says that the recorded command failed. */
int recording_file_finish(struct recording_file *file, bool failed);

/* The profile's path, and whether that differs from the one that was asked for. */
const char *recording_file_path(const struct recording_file *file);
bool recording_file_is_displaced(const struct recording_file *file);
