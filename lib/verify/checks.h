/* SPDX-License-Identifier: BSD-2-Clause */
/* The verdicts on a tally. docs/verify.md gives each tolerance with its reason. */
#pragma once

#include "lib/verify/tally.h"

/* Fewer samples than this decide nothing. */
#define VERIFY_MIN_SAMPLES 100

/* A source's verdict is the highest among those of its checks. */
enum verdict {
	VERDICT_NOT_CHECKED, /* the source or the machine gives nothing to compare */
	VERDICT_RIGHT,
	VERDICT_UNDECIDED,
	VERDICT_WRONG,
};

extern const char *const verdict_names[];

#define CHECK_COUNT 5

struct check {
	const char *name;
	enum verdict verdict;
	char text[256]; /* the figures, and what is wrong or why nothing was checked */
};

struct evidence {
	struct known_truth truth;
	struct tally tally;
	struct sampling_config config;
	struct stack_rules rules;
	bool has_branches; /* the source gives more than stacks */
	bool emulated;     /* the CPU is an emulator's */
};

enum verdict checks_run(const struct evidence *evidence, struct check checks[CHECK_COUNT]);
