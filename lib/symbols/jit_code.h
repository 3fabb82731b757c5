/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds what code a JIT compiler had at some addresses, in either of the files that it may write
 * for perf. Both list code in the order of its making, and neither says when code was freed.
 */
#pragma once

#include "lib/symbols/functions.h"

#define JIT_MAX_NAME_LENGTH 4096

/* An address that was sampled between two times on the monotonic clock, and the answer for it. */
struct jit_query {
	uint64_t address;
	uint64_t first_time;
	uint64_t last_time;
	uint32_t group;           /* only carried along */
	bool disputed;            /* several functions may have been there in that time */
	struct function function; /* has no name if the file lists no code there */
};

struct jit_search {
	struct jit_query *queries; /* in order of address */
	size_t count;

	/*
	 * Without times, code that takes an address from earlier code is believed only if it is
	 * listed within this many bytes, which were there before the samples. A search sets this to
	 * what it has read.
	 */
	uint64_t settled;

	/* A search lowers this if code that was made later may still lie in the writer's buffer. */
	uint64_t complete_until;
};

void jit_search_clear(struct jit_search *search);
#define AUTO_JIT_SEARCH __attribute__((cleanup(jit_search_clear)))

/* Searches a perf-PID.map, whose lines are "START SIZE NAME". */
void jit_map_search(FILE *map, struct jit_search *search);

/* Searches a jit-PID.dump. Its times are used unless they are of another clock. */
void jit_dump_search(FILE *dump, struct jit_search *search);

/* For those two: offers a function whose entry ends at `position`. A time of 0 is unknown. */
void jit_search_offer(struct jit_search *search, const struct function *function, uint64_t time,
		      uint64_t position);
