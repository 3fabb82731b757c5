/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What is worth changing in the profiled code, and how much CPU time is at stake. Findings and
 * their costs come from the counts alone, so the daemon can give them without reading a binary. A
 * binary that is found adds source lines, and says whether it can be optimized as it is built.
 */
#pragma once

#include "lib/analysis/code_index.h"
#include "lib/base/json.h"
#include "lib/code/source_files.h"

/* The initializer of the struct detail that advice needs. */
#define ADVICE_DETAIL                                                                              \
	{                                                                                          \
		STACKS_INNERMOST, STEPS_FLAT, .by_program = true, .without_threads = true,         \
					      .traces = true                                       \
	}

enum finding_kind {
	FINDING_UNPREDICTABLE_BRANCH,
	FINDING_UNPREDICTABLE_TARGET,
	FINDING_SHORT_LOOP,
	FINDING_SINGLE_TARGET,
	FINDING_SMALL_CALLEE,
	FINDING_PLT_CALL,
	FINDING_LAYOUT,
	FINDING_KIND_COUNT,
};

/* Each kind's name in JSON, and its title for people. */
extern const struct described finding_kinds[FINDING_KIND_COUNT];

/* What a better order of one binary's blocks and functions would save. */
struct layout {
	const struct hot_branch *branch; /* a branch in the function that would gain most */
	double share;                    /* the binary's fraction of the selection's CPU time */
	double cost;
	double taken_saved; /* the fraction of its taken branches that would fall through */
	uint64_t hot_bytes;
	uint64_t hot_pages;
	uint64_t packed_pages;

	/* These stay unset if the binary's file was not read. `obstacle` is NULL if there is none.
	 */
	bool examined;
	bool optimizable;
	const char *obstacle;
};

struct finding {
	enum finding_kind kind;
	double cost;                     /* an estimated fraction of the selection's CPU time */
	const struct hot_branch *branch; /* the costliest of the instructions that it is about */
	size_t instructions;             /* how many those are */

	/* The figures that do not apply to the kind are 0 or NULL. */
	double misprediction_rate;
	bool rate_is_estimated;
	bool rate_is_of_taken; /* hardware reports only on the branches that were taken */
	double taken_rate;
	bool sides_are_short; /* the two ways of a conditional branch soon meet again */
	size_t targets;
	double target_share; /* the share of the most frequent target */
	double trips;
	const struct hot_branch *entry;  /* the branch that arrives in the callee */
	double callee_bytes;             /* the code that one call runs, if the callee is tiny */
	const struct hot_branch *caller; /* the call to change, if the code is a library's */
	const struct layout *layout;

	/* Printable text. `source_line` is the caller's if there is one, or NULL if unread. */
	char *evidence;
	char *advice;
	char *source_line;
};

struct advice_settings {
	uint64_t limit;
	double min_cost;
};

extern const struct option_spec advice_options[];

struct advice {
	const struct code_index *code_index;
	struct source_cache *sources;
	struct dict findings; /* costliest first */
	uint32_t more;        /* the findings beyond the limit */
	struct dict layouts;  /* of the binaries with enough samples, costliest first */
	double min_cost;      /* the settings', or more if the samples are few */
	bool conclusive;      /* there was enough to look at, so no finding means no problem */
	const char *mispredictions; /* "measured", "estimated", or NULL if there are none */
	double misprediction_cost;  /* of all unpredictable branches, however cheap each is */
	json *notes;                /* a sentence for each thing that could not be looked at */
};

/* `sources` may be NULL. The index gets its estimates, and the result points into it. */
struct advice advise(const struct selection *selection, struct code_index *code_index,
		     struct source_cache *sources, const struct advice_settings *settings);
void advice_clear(struct advice *advice);
#define AUTO_ADVICE __attribute__((cleanup(advice_clear)))

/* The two ends of a branch, with their source lines if those can be read. */
struct branch_ends advice_locate(const struct advice *advice, const struct hot_branch *branch);

json *json_of_advice(const struct advice *advice);
void print_advice(const struct advice *advice, FILE *out);

/* These give printable text to free: the sentences before and after the list, and a heading. */
char *advice_verdict(const struct advice *advice);
char *advice_remainder(const struct advice *advice); /* NULL if there is nothing to add */
char *finding_heading(const struct advice *advice, const struct finding *finding);

/* Gives a fraction as "41%", "4.1%" or "0.41%". Use the result within one statement. */
#define PERCENT_SIZE 16
#define PERCENT(fraction) percent_text(fraction, (char[PERCENT_SIZE]){ 0 })
const char *percent_text(double fraction, char buffer[PERCENT_SIZE]);
