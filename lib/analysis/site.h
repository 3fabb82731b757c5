/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Three words describe an address. A place is an address in one process. A location is a place
 * whose binary, offset and symbol have been looked up. A site is the key under which the same code
 * counts together in all processes, wherever it was mapped.
 */
#pragma once

#include "lib/profile/profile.h"

/* A binary and an offset; or, for code with no binary, a process and an address. No padding. */
struct site {
	uint64_t offset;
	uint32_t binary;
	uint32_t process;
};

/* This runs for every step, so it avoids the search for a symbol that profile_locate makes. */
static inline struct site site_of_place(const struct process *process, uint32_t place)
{
	const struct place_key *key = process_place(process, place);
	const struct mapping_key *mapping =
		key->mapping == NO_ROW ? NULL : dict_row(&process->mappings, key->mapping);

	if (mapping && mapping->binary != NO_ROW)
		return (struct site){ key->address - mapping->start + mapping->offset,
				      mapping->binary, NO_ROW };
	return (struct site){ key->address, NO_ROW, process->whole_hash };
}

/* The key of a location's function. All code of a binary that has no name counts as one. */
struct site site_of_function(const struct profile *profile, const struct location *location);

/* A key for the innermost `depth` places of a chain; zero for none. */
struct digest digest_of_callers(const struct process *process, uint32_t chain, size_t depth);

static inline bool sites_share_space(const struct site *a, const struct site *b)
{
	return a->binary == b->binary && a->process == b->process;
}

/* Whether a range is valid. Drains make only valid ones; a file can hold anything. */
static inline bool places_make_range(const struct process *process, uint32_t first, uint32_t last)
{
	struct site start = site_of_place(process, first), end = site_of_place(process, last);

	return sites_share_space(&start, &end) && start.offset <= end.offset;
}

static inline bool step_has_range(const struct process *process, const struct step *step)
{
	return step->key.next_from != NO_ROW &&
	       places_make_range(process, step->key.to, step->key.next_from);
}

static inline int compare_sites(const struct site *a, const struct site *b)
{
	int order =
		compare_numbers(a->binary, b->binary) ?: compare_numbers(a->process, b->process);

	return order ?: compare_numbers(a->offset, b->offset);
}

/* Orders rows that begin with a site. */
static inline int site_order(const void *left, const void *right)
{
	return compare_sites(left, right);
}

/* Orders rows that begin with two sites. */
static inline int site_pair_order(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return compare_sites(a, b) ?: compare_sites(a + 1, b + 1);
}

static inline struct site site_moved(struct site site, uint64_t offset)
{
	site.offset = offset;
	return site;
}

/* In a dict sorted by the site that its rows begin with, finds the first at or after `site`. */
uint32_t first_at_site(const struct dict *rows, const struct site *site);
