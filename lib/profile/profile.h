/* SPDX-License-Identifier: BSD-2-Clause */
/* The profile: all that the drain produces, and all that anything after it reads. */
#pragma once

#include "lib/profile/binary.h"
#include "lib/profile/process.h"
#include "lib/profile/window.h"

/* When an address was first and last sampled, on the monotonic clock. */
struct sampled_time {
	uint64_t key; /* the address by which a place is named */
	uint64_t first;
	uint64_t last;
};

/* The jit-PID.dump that a process with anonymous code has mapped, as a JIT compiler does for perf.
 */
struct jit_dump {
	int32_t key; /* the pid */
	char *path;  /* NULL if it has mapped none */
	struct origin origin;
	struct dict times; /* of its anonymous code */
};

/* A profile owns all its parts, and shares none. */
struct profile {
	struct window window;
	struct dict binaries;
	uint64_t weight_unit; /* see weight_sums; set by selection_sum, and 0 if nothing is weighed
			       */
	struct dict processes;
	struct dict jit_dumps; /* from the drain, for naming; neither stored nor merged */
};

/* Makes an empty profile that has this window's description, but none of its times or counters. */
struct profile *profile_new(const struct window *like);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free);

/* Sums the counters of all processes, and those of the samples that have no process. */
struct counters profile_totals(const struct profile *profile);

/* A place, with the binary and the symbol that it lies in. Each pointer may be NULL. */
struct location {
	const struct place_key *place;
	const struct binary *binary;
	const struct symbol *symbol;
	uint64_t offset; /* the place's offset in the binary */
};

struct location profile_locate(const struct profile *profile, const struct process *process,
			       uint32_t place);

/* profile_locate without the search for the symbol, which stays NULL. */
static inline struct location profile_locate_in_file(const struct profile *profile,
						     const struct process *process, uint32_t place)
{
	struct location location = { .place = process_place(process, place) };
	const struct mapping_key *mapping;

	if (location.place->mapping == NO_ROW)
		return location;

	mapping = dict_row(&process->mappings, location.place->mapping);
	if (mapping->binary == NO_ROW)
		return location;

	location.binary = dict_row(&profile->binaries, mapping->binary);
	location.offset = location.place->address - mapping->start + mapping->offset;
	return location;
}

/* Moves a location, at first zeroed, to a place. It is quick within the same function. */
void profile_relocate(const struct profile *profile, const struct process *process, uint32_t place,
		      struct location *location);

/* The offset by which a location is named: that of the call, for a return address. */
static inline uint64_t location_named_offset(const struct location *location)
{
	return location->offset - (location->place->flags & PLACE_RETURN ? 1 : 0);
}

/* One profile for each sampling configuration, so that each keeps its own weight. Starts zeroed. */
struct profiles {
	struct profile **items;
	size_t count;
};

#define AUTO_PROFILES __attribute__((cleanup(profiles_clear)))

void profiles_clear(struct profiles *profiles);

/* Gives the profile with this window's sampling configuration, and adds an empty one if need be. */
struct profile *profiles_like(struct profiles *profiles, const struct window *window);
