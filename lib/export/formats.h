/* SPDX-License-Identifier: BSD-2-Clause */
/* The formats of `brprof export`: one file each, and one row in the table. */
#pragma once

#include "lib/profile/selection.h"

struct export_request {
	const struct selection *selection;
	const char *binary; /* a path, or NULL */
	FILE *out;          /* the caller checks it for errors */
};

struct export_format {
	const char *name;
	int (*write)(const struct export_request *request);
};

/* Fails with the list of names. */
int export_format_find(const char *name, const struct export_format **format);

int export_json(const struct export_request *request);
int export_pprof(const struct export_request *request);
int export_folded(const struct export_request *request);
