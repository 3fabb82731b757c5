/* SPDX-License-Identifier: BSD-2-Clause */
/* What the libFuzzer targets share. */
#pragma once

#include "lib/profile/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file that holds these bytes, until the next call. */
const char *as_file(const void *data, size_t size);

/* Does to a profile that was read what a query would. */
void use_profile(const struct profile *profile);

static inline void require(bool condition)
{
	if (!condition)
		abort();
}
