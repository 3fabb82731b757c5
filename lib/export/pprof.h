/* SPDX-License-Identifier: BSD-2-Clause */
/* Stacks in pprof's format. Its totals are the profile's, whatever was lost or folded. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/profile.h"

/*
 * Appends the gzipped profile for a scraper: it has no address, pid or directory, and its rarest
 * stacks are folded until it is within Pyroscope's limits.
 */
int pprof_pack_public(const struct profile *profile, struct buffer *into);
