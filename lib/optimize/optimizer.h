/* SPDX-License-Identifier: BSD-2-Clause */
/* What the optimizers' formats share: checking a selection, weighing its edges, and advice. */
#pragma once

#include "lib/base/output.h"
#include "lib/optimize/origins.h"
#include "lib/optimize/weighted_edges.h"

struct optimizer_request {
	const struct profiles *profiles;
	struct subject *subject; /* opened with DWARF if the optimizer needs it */
	const char *event;       /* the only event to use; empty for any */
	struct output *output;   /* open; it is committed on success */
};

/* What a format is written from. */
struct optimizer_input {
	const struct subject *subject;
	const struct runs *runs;
	const struct weighted_edges *weighted;
	struct origins *origins; /* for a format that needs DWARF */
};

/* The paths that advice mentions, quoted for a shell. */
struct optimizer_files {
	const char *binary;
	const char *debug; /* NULL if there is no separate debug file */
	const char *output;
};

struct optimizer {
	const char *format;
	bool needs_dwarf;
	bool reads_packages; /* the tool that reads the format also reads .dwp files */
	bool by_caller;

	/* If writing fails, it does so before any output. */
	int (*write)(const struct optimizer_input *input, FILE *out);
	void (*advise)(const struct optimizer_input *input, const struct optimizer_files *files);
};

/* Either writes a profile that its consumer can use, or fails with the reason why not. */
int optimizer_export(const struct optimizer *optimizer, const struct optimizer_request *request);

extern const struct optimizer bolt_optimizer, llvm_optimizer, llvm_cs_optimizer, gcc_optimizer;
