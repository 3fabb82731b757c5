/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of a profile's binaries are the subject, and where their places lie in it. */
#pragma once

#include "lib/optimize/subject.h"
#include "lib/profile/profile.h"

/* How a binary in a profile relates to the subject, from the farthest to the nearest. */
enum resemblance {
	BINARY_UNRELATED,
	BINARY_OTHER_BUILD,  /* has only the same name */
	BINARY_OTHER_LAYOUT, /* has the same build id, but another layout */
	BINARY_BOLTED,       /* BOLT made one of the other */
	BINARY_LIKELY_SAME,  /* the file that ran was not seen, and what is known of it agrees */
	BINARY_SAME,
};

struct binary_match {
	enum resemblance resemblance;
	uint64_t kernel_text; /* the subject's address for a kernel's offset 0 */
};

/* The address of a place that is not in the subject. */
#define ELSEWHERE 0

enum resemblance resemblance_of(const struct subject *subject, const struct binary *binary);

/* Gives an array to free, with a match for each of the profile's binaries. */
struct binary_match *match_binaries(const struct subject *subject, const struct profile *profile);

/* Gives an array to free, with the address in the subject of each of a process's places. */
uint64_t *match_places(const struct subject *subject, const struct profile *profile,
		       const struct binary_match *matches, const struct process *process);

/* Fails with the reason unless the subject ran in one of these profiles. */
int match_require(const struct subject *subject, const struct profiles *profiles);
