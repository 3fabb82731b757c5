/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads source files. Their paths come from DWARF, which anyone may have written. */
#pragma once

#include "lib/options/options.h"
#include "lib/symbols/elf_file.h"

struct source_file_settings {
	char directory[OPTION_TEXT_SIZE];
	bool none;
};

extern const struct option_spec source_file_options[];

struct source_file {
	const char *path;    /* as DWARF gives it */
	const char *problem; /* why there is no text; or NULL */
	bool newer;          /* the file is newer than the binary, so its lines may have moved */
	char *text;
	uint32_t *starts; /* the offset of each line in `text` */
	size_t line_count;
};

struct source_cache;

/* Fails if the settings' directory cannot be opened. The settings must outlast the result. */
int source_cache_new(const struct source_file_settings *settings, struct source_cache **result);
void source_cache_free(struct source_cache *cache);
DEFINE_CLEANUP(struct source_cache *, source_cache_free);

/* `debug` is the file whose DWARF names the path. The result lasts as long as the cache. */
const struct source_file *source_cache_read(struct source_cache *cache, const char *path,
					    const struct elf_file *debug);

/* Gives line `number` (from 1) to free, or NULL: printable, without tabs, and cut if long. */
char *source_file_line(const struct source_file *file, uint32_t number);
