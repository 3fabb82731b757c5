/* SPDX-License-Identifier: BSD-2-Clause */
/* One excluded cgroup or unit: the ways to write it, and the cgroups that it matches. */
#pragma once

#include "lib/base/base.h"

#define EXCLUSION_ENTRY_SIZE 512

/* A unit can have three keys: its own, its instances', and that of the unit it is an alias of. */
#define EXCLUSION_ENTRY_KEYS 3

struct exclusion_entry {
	char text[EXCLUSION_ENTRY_SIZE];     /* as the user wrote it */
	uint64_t keys[EXCLUSION_ENTRY_KEYS]; /* for BPF; a 0 ends them */
};

/* Both fill a zeroed entry. Text that could match no cgroup is refused, with advice. */
int exclusion_entry_of_cgroup(const char *text, struct exclusion_entry *entry);
int exclusion_entry_of_unit(const char *text, struct exclusion_entry *entry);

/* Whether the entry matches the cgroup with this path from the root, by BPF's rules. */
bool exclusion_entry_matches(const struct exclusion_entry *entry, const char *path);
