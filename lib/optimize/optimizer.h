/* SPDX-License-Identifier: BSD-2-Clause */
/* What the optimizers' formats share: checking a selection, weighing its edges, and advice. */
#pragma once

#include "lib/base/output.h"
#include "lib/optimize/compiler.h"
#include "lib/optimize/origins.h"
#include "lib/optimize/weighted_edges.h"
#include "lib/options/options.h"
#include "lib/profile/detail.h"

/* What a selection must hold for an optimizer. */
#define OPTIMIZER_DETAIL                                                                           \
	((struct detail){ STACKS_INNERMOST, STEPS_FLAT, .by_program = true,                        \
			  .without_threads = true })

struct optimizer_settings {
	char event[OPTION_TEXT_SIZE]; /* the only event to use; empty for any */
	uint64_t gcc_version;         /* 0 for the one that built the subject */
};

extern const struct option_spec optimizer_options[];

struct optimizer_request {
	const struct profiles *profiles;
	struct subject *subject; /* opened with DWARF if the optimizer needs it */
	const struct optimizer_settings *settings;
};

/* What a format is written from. */
struct optimizer_input {
	const struct subject *subject;
	const struct runs *runs;
	const struct weighted_edges *weighted;

	/* These are for a format that needs source lines. */
	struct origins *origins;
	struct compiler compiler; /* the one that built the subject */
	struct compiler reader;   /* the one that will read the profile */
};

/* The paths that advice mentions, quoted for a shell. */
struct optimizer_files {
	const char *binary;
	const char *debug; /* NULL if there is no separate debug file */
	const char *output;
};

struct optimizer {
	const char *format;
	const char *tool; /* the program that reads the format */
	bool needs_dwarf;

	/* If writing fails, it does so before any output. */
	int (*write)(const struct optimizer_input *input, FILE *out);
	double (*shortfall)(const struct optimizer_input *input); /* see density.h; may be NULL */
	void (*advise)(const struct optimizer_input *input, const struct optimizer_files *files);
};

/*
 * Either writes a profile that its consumer can use and commits the output, or fails with the
 * reason why not. It logs what the profile was made from, and whether that is enough.
 */
int optimizer_write(const struct optimizer *optimizer, const struct optimizer_request *request,
		    struct output *output);

/* Does as optimizer_write does, and then names the commands that use the profile. */
int optimizer_export(const struct optimizer *optimizer, const struct optimizer_request *request,
		     struct output *output);

extern const struct optimizer bolt_optimizer, llvm_optimizer, gcc_optimizer;
