/* SPDX-License-Identifier: BSD-2-Clause */
/* libpfm4 has a file of its own because its header clashes with <linux/perf_event.h>. */
#pragma once

#include <stdint.h>

struct encoding {
	uint32_t type;
	uint64_t config;
	uint64_t config1;
};

int pfm_encode(const char *name, struct encoding *encoding);
