/* SPDX-License-Identifier: BSD-2-Clause */
/* libpfm4, on its own: its header has a copy of the kernel's, so no file can include both. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct encoding {
	uint32_t type;
	uint64_t config;
	uint64_t config1;
};

bool pfm_encode(const char *name, struct encoding *encoding);
