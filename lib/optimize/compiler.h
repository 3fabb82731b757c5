/* SPDX-License-Identifier: BSD-2-Clause */
/* Which compiler built a binary, as the binary itself says. */
#pragma once

#include "lib/optimize/runs.h"

/* A later one outranks an earlier one, since most programs have some start-up code from gcc. */
enum compiler_kind {
	COMPILER_UNKNOWN,
	COMPILER_GCC,
	COMPILER_CLANG,
	COMPILER_RUSTC,
	COMPILER_GO,
};

extern const char *const compiler_names[];

/* The first gcc that matches discriminators, and the one that has a new reader of profiles. */
#define GCC_WITH_DISCRIMINATORS 14
#define GCC_REWRITTEN 16

struct compiler {
	enum compiler_kind kind;
	uint32_t version; /* the major version of gcc or clang; 0 if it is unknown */
};

/*
 * Gives the compiler whose code took most of the runs' branches, by the subject's DWARF. Where that
 * does not say, it is the highest in rank of all that the subject names.
 */
struct compiler compiler_of(const struct subject *subject, const struct runs *runs);

/* Gives the flags, to free, that make the subject's next build use the profile at this path. */
char *compiler_flags(struct compiler compiler, const struct subject *subject, const char *profile);
