/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How often one sample can have run one instruction. The profile holds no samples, but every trace
 * is a path through its steps, and so cannot return sooner than their shortest cycle does.
 */
#pragma once

#include "lib/analysis/site.h"

struct repeats;

struct repeats *repeats_new(const struct profile *profile);
void repeats_free(struct repeats *repeats);

/* The most times that one sample can have run the site: from 1 to the depth of a sample. */
uint32_t repeats_at(struct repeats *repeats, const struct site *site);
