/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where a command writes its result: a stream, or a file that has no name before output_commit. An
 * older file of that name thus survives a failure, and nothing is left behind, whatever ends the
 * process. The file is private, and belongs to the user who ran sudo. It replaces a symbolic link,
 * and is never written through one.
 */
#pragma once

#include "lib/base/files.h"

struct output {
	FILE *stream;
	char *path;
	bool is_file;  /* false for standard output, a pipe or a device */
	int directory; /* a descriptor of the directory that holds the file */
};

#define AUTO_OUTPUT __attribute__((cleanup(output_discard)))

/* Opens an output at this path. The path "-" means standard output. */
int output_open(struct output *output, const char *path);

/* Opens a file that is to have the base name of `path` in this directory. */
int output_open_in(struct output *output, int directory, const char *path);

/* Opens the file that output_commit would replace, to read. Gives -ENOENT if none has contents. */
int output_open_previous(const struct output *output);

/* Flushes the output, and waits until a file's contents are on the disk. */
int output_flush(struct output *output);

/* Flushes the file and gives it its name. Afterwards, `stream` is open on the named file. */
int output_commit(struct output *output);

void output_discard(struct output *output);

/* Creates a file that must not exist yet, with the mode and owner of an output. Sets errno. */
int output_create_at(int directory, const char *name);
