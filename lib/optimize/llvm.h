/* SPDX-License-Identifier: BSD-2-Clause */
/* What the two forms of llvm-profgen's unsymbolized profile share. */
#pragma once

#include "lib/optimize/optimizer.h"

/* llvm-profgen counts a function's entries from elsewhere only if they come from this address. */
#define LLVM_ELSEWHERE 1

/* These write a list's length, and then its rows. */
void llvm_write_ranges(FILE *out, const struct weighted_count *ranges, size_t count);
void llvm_write_edges(FILE *out, const struct weighted_count *edges, size_t count);

bool llvm_has_probes(const struct subject *subject);
void llvm_advise(const struct optimizer_input *input, const struct optimizer_files *files,
		 const char *options);
