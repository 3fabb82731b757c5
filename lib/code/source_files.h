/* SPDX-License-Identifier: BSD-2-Clause */
/* The text of source files. Their paths come from DWARF, which anyone may have written. */
#pragma once

#include "lib/options/options.h"
#include "lib/symbols/elf_file.h"

struct source_settings {
	char directory[OPTION_TEXT_SIZE];
	bool none;
};

extern const struct option_spec source_options[];

struct source_file {
	const char *path;    /* as DWARF gives it */
	const char *problem; /* why there is no text; or NULL */
	bool newer;          /* than the binary, so that its lines may have moved */
	char *text;
	uint32_t *starts; /* of each line */
	size_t line_count;
};

struct sources;

/* Fails if the directory is none. The settings must outlast the result. */
int sources_new(const struct source_settings *settings, struct sources **result);
void sources_free(struct sources *sources);
DEFINE_CLEANUP(struct sources *, sources_free);

/* `debug` is the file that names it. The result lasts as long as `sources`. */
const struct source_file *sources_read(struct sources *sources, const char *path,
				       const struct elf_file *debug);

/* Line `number`, from 1: printable, without tabs, and cut if absurdly long. To free, or NULL. */
char *source_line(const struct source_file *file, uint32_t number);
