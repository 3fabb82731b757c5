/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of a profile's binaries are the subject, and where their places lie in it. */
#pragma once

#include "lib/optimize/subject.h"
#include "lib/profile/profile.h"

/* From the farthest to the nearest. */
enum kinship {
	KIN_NONE,
	KIN_OTHER_BUILD,  /* the same name */
	KIN_OTHER_LAYOUT, /* the same build id */
	KIN_BOLT,         /* BOLT made one of the other */
	KIN_LIKELY,       /* the file that ran was not seen, and what is known of it agrees */
	KIN_SAME,
};

struct match {
	enum kinship kinship;
	uint64_t kernel_text; /* the subject's address for a kernel's offset 0 */
};

/* The address of a place that is not in the subject. */
#define ELSEWHERE 0

enum kinship kinship_of(const struct subject *subject, const struct binary *binary);

/* One for each of the profile's binaries, to free. */
struct match *match_binaries(const struct subject *subject, const struct profile *profile);

/* The subject's own address for each of a process's places, to free. */
uint64_t *match_places(const struct subject *subject, const struct profile *profile,
		       const struct match *matches, const struct process *process);

/* Fails with the reason unless the subject ran in one of these profiles. */
int match_require(const struct subject *subject, const struct profiles *profiles);
