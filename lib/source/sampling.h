/* SPDX-License-Identifier: BSD-2-Clause */
/* What the user asks of sampling, as `brprof record` and the daemon share it. */
#pragma once

#include "lib/aggregate/exclusion.h"
#include "lib/options/options.h"

enum source {
	SOURCE_AUTO,
	SOURCE_HARDWARE,
	SOURCE_CALL_STACK,
	SOURCE_LOOKAHEAD,
	SOURCE_STACKS,
	SOURCE_SNAPSHOT,
	SOURCE_COUNT,
};

extern const char *const source_names[SOURCE_COUNT + 1];

enum relation {
	RELATION_LESS = 1 << 0,
	RELATION_EQUAL = 1 << 1,
	RELATION_GREATER = 1 << 2,
};

/* A condition on a function's return value. */
struct condition {
	int64_t value;
	uint64_t relations; /* enum relation; 0 for no condition */
};

/* Plain data that starts zeroed, so that a reload can compare old and new as bytes. */
struct sampling {
	uint64_t frequency;
	uint64_t depth;       /* 0 for the source's own depth */
	uint64_t trace_every; /* 0 for the default, which in the daemon grows as programs settle */
	uint64_t callers;
	uint64_t memory;
	uint64_t unwind_memory;
	uint64_t period; /* 0: follow the frequency */
	uint64_t filter; /* PERF_SAMPLE_BRANCH_* bits; 0: any */
	struct condition returns;
	char event[OPTION_TEXT_SIZE];
	char counters[OPTION_TEXT_SIZE];
	char at[OPTION_TEXT_SIZE];
	int source;
	bool bursts;     /* sample in bursts if the events make context switches costly */
	bool continuous; /* this is the daemon's own source, and no brief run */
	bool user;       /* if neither or both of user and kernel are set, both are sampled */
	bool kernel;
};

/* Whose samples are wanted. */
struct target {
	uint64_t pid; /* a process, with its descendants */
	bool after_exec;
	char cgroup[OPTION_TEXT_SIZE];
	struct exclusion_settings excluded;
};

#define MAX_FREQUENCY 100000

/* These are all the options but the frequency, whose default differs between the programs. */
extern const struct option_spec sampling_options[];

/* This has only --callers, the one option that also applies to an import. */
extern const struct option_spec counting_options[];

#define FREQUENCY_OPTION(at, initial_text)                                                         \
	{                                                                                          \
		"frequency", "HZ", "samples a second on each CPU", OPTION_NUMBER, (at),            \
			(initial_text), 1, MAX_FREQUENCY, .letter = 'F'                            \
	}

/* Fails if the options contradict each other. */
int sampling_check(const struct sampling *sampling);

/* The source that was named, or that the other options imply. */
enum source sampling_source(const struct sampling *sampling);

/* Returns text such as "<0", which the caller frees. */
char *condition_text(struct condition condition);

static inline bool sampling_equal(const struct sampling *a, const struct sampling *b)
{
	return memcmp((const char *)a, (const char *)b, sizeof(*a)) == 0;
}

static inline enum scope target_scope(const struct target *target)
{
	if (target->pid)
		return SCOPE_TREE;
	return *target->cgroup ? SCOPE_CGROUP : SCOPE_MACHINE;
}
