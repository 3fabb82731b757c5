/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps from a selection to what a user wants: a faster binary, or a compiler's profile. */
#pragma once

#include "lib/optimize/optimizer.h"
#include "lib/toolchain/workspace.h"

/* A copy of a binary in the workspace has this before its name. BOLT records its input's name. */
#define COPY_PREFIX "copy-of-"

struct toolchain_job {
	struct optimizer_request request; /* its subject is the build that ran */
	struct workspace *workspace;
	struct output *output; /* open; it is committed on success */
};

/* Writes the job's profile in an optimizer's format, to a file in the workspace. */
int job_export(const struct toolchain_job *job, const struct optimizer *optimizer,
	       const char *name);

/*
 * Gives the path, to free, of a file that has both the subject's code and its symbols. If those are
 * in two files, it joins them in the workspace under this name.
 */
int job_unstrip(const struct toolchain_job *job, const struct subject *subject, const char *name,
		char **path);

/* Fails with the reason if BOLT is missing, or cannot take this binary. */
int bolt_check(const struct subject *binary);

/* Rewrites the binary, which need not be the build that ran, and prints the expected gain. */
int bolt_optimize(const struct toolchain_job *job, const struct subject *binary);

/* Writes the sample profile that clang and rustc read. */
int llvm_make_profile(const struct toolchain_job *job, struct compiler compiler);
bool is_llvm_profile(int fd);
