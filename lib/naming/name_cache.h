/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What workers have read from files, so that a drain of code seen before reads nothing. It holds
 * only the functions that were sampled. Nothing here touches a file system.
 */
#pragma once

#include "lib/naming/file_names.h"

struct known_file {
	struct digest key; /* the key of the binary, as it was drained */
	struct file_names names;
	struct dict nameless; /* offsets that were looked up and have no name */
	uint64_t from, until; /* mappings that were made in this time had these contents */
	uint64_t created_at, used_at;
	size_t size;
};

/* A cache is a dict of struct known_file. */
void name_cache_clear(struct dict *cache);

/* Whether the offset has been looked up in this file, with or without success. */
bool known_file_answers(const struct known_file *known, uint64_t offset);

/* Whether the cache knows all these offsets, so that opening the file could add nothing. */
bool name_cache_answers(const struct dict *cache, const struct binary *binary,
			const struct offsets *offsets);

/* Adds what a worker read for these offsets. It read the file no earlier than `read_at`. */
void name_cache_learn(struct dict *cache, const struct binary *binary,
		      const struct offsets *offsets, const struct file_names *names,
		      uint64_t read_at);

/* What is cached of the binary's file, if it is surely of the contents that it ran; or NULL. */
const struct file_names *name_cache_find(const struct dict *cache, const struct binary *binary);

/* Gives the binary its identity and names, if the cached ones are surely of the contents it ran. */
void name_cache_apply(struct dict *cache, struct binary *binary, const struct offsets *offsets);

/* Forgets what is old, and keeps the rest within a few megabytes. */
void name_cache_trim(struct dict *cache);
