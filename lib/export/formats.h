/* SPDX-License-Identifier: BSD-2-Clause */
/* The formats of `brprof export`: one file each, and one row in the table. */
#pragma once

#include "lib/base/base.h"
#include "lib/code/source_files.h"
#include "lib/optimize/optimizer.h"
#include "lib/profile/detail.h"
#include "lib/profile/selection.h"

struct export_request {
	const struct selection *selection;
	const char *symbols; /* where else to look for binaries; may be empty */
	FILE *out;           /* the caller checks it for errors */
	const struct source_file_settings *source_files;
};

/* A format has either `write`, for a whole selection, or `optimizer`, for one binary. */
struct export_format {
	const char *name;
	int (*write)(const struct export_request *request);
	const struct optimizer *optimizer;
	bool not_text;
	struct detail detail;    /* what `write` needs */
	const char *suffixes[2]; /* an output's name that ends in one of these chooses it */
};

const char *export_format_name(size_t index); /* gives NULL after the last format */

/* Parses a name into a pointer to its struct export_format. A failure lists the names. */
int export_format_parse(const char *name, void *format);

/* Finds the format by a path's suffix. A failure's message is the list of suffixes. */
int export_format_of_path(const char *path, const struct export_format **format);

int export_json(const struct export_request *request);
int export_pprof(const struct export_request *request);
int export_folded(const struct export_request *request);
int export_html(const struct export_request *request);

/* It is among the exports, and not with the other optimizers, since Go reads pprof's format. */
extern const struct optimizer go_optimizer;

/* Whether the open file starts as an export in one of the formats does. */
bool is_export(int fd);
bool is_gcc_or_go_profile(int fd);
