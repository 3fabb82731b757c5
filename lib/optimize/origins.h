/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the subject's code came from, in the terms of a compiler's sample profile. */
#pragma once

#include "lib/optimize/compiler.h"

/* A line of a function, and the line that this copy of the function was inlined at. */
struct origin_key {
	uint32_t outer; /* the origin that this is inlined at, an earlier row; or NO_ROW */
	uint32_t function;
	uint32_t line; /* counted from the function's declaration, modulo 65,536 */
	uint32_t discriminator;
};

/* The code of one row of the line table. It is empty for a statement that left no instruction. */
struct stretch {
	uint64_t start;
	uint64_t end;
	uint32_t origin;
	bool statement; /* a statement begins here */
};

/* Stretches in order of address. A zeroed struct is an empty list. */
struct stretches {
	struct stretch *items;
	size_t count;
};

struct origins;

/*
 * Gives NULL if the subject has no source lines. Functions are named as this compiler looks them
 * up. The subject must outlast the result.
 */
struct origins *origins_open(const struct subject *subject, struct compiler compiler);
void origins_free(struct origins *origins);
DEFINE_CLEANUP(struct origins *, origins_free);

/* The origin of an instruction, or NO_ROW. */
uint32_t origin_at(struct origins *origins, uint64_t address);

/* Gives a function's stretches, valid until the next call. Code of unknown origin is left out. */
const struct stretches *origins_stretches(struct origins *origins, const struct function *function);

/* See lines_missing_file. */
const char *origins_missing_file(const struct origins *origins);

struct origin_key origin_get(const struct origins *origins, uint32_t origin);
const char *origin_name(const struct origins *origins, uint32_t function);
uint32_t origin_start_line(const struct origins *origins, uint32_t function);

/* Whether Go made the function only to pass a call on. */
bool origin_is_wrapper(const struct origins *origins, uint32_t function);

/* Whether unrelated functions have this name, as lambdas and overloads without a linkage name do.
 */
bool origin_name_is_shared(const struct origins *origins, uint32_t function);
