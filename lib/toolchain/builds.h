/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the other half of a pair of files: a binary, and what BOLT made of it. */
#pragma once

#include "lib/optimize/match.h"

/*
 * Opens the binary that BOLT made `output` from, which it knows by the build id. It looks at the
 * path that BOLT was given, beside the output, and in the directory `symbols`.
 */
int open_bolt_input(struct subject *input, const struct subject *output, const char *symbols);

/*
 * Opens a BOLT output of `input` that ran in these profiles and can be mapped back, and gives
 * whether there is one. It tries the path `likely`, the path that ran, and the directory `symbols`.
 */
bool open_bolt_output(struct subject *output, const struct subject *input,
		      const struct profiles *profiles, const char *likely, const char *symbols,
		      bool wants_dwarf);
