/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whether a profile is dense enough, by the measures that BOLT and llvm-profgen apply to it. A
 * function's density is the mean count of its code, and the profile's is the lowest among the
 * densest functions that together did 99% of the work.
 */
#pragma once

#include "lib/optimize/optimizer.h"

/* These give how many times as many counts the tool asks for. It is content with 1 or less. */
double bolt_shortfall(const struct optimizer_input *input);
double llvm_shortfall(const struct optimizer_input *input);
