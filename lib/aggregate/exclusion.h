/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPUs, cgroups and units that are not sampled. */
#pragma once

#include "lib/aggregate/exclusion_entry.h"
#include "lib/options/options.h"
#include "live.h"

#define EXCLUSION_MAX_ENTRIES 32

struct exclusion_list {
	struct exclusion_entry entries[EXCLUSION_MAX_ENTRIES];
	size_t count;
};

/* The exclusions that the user asked for, as plain data. Zeroed, it excludes nothing. */
struct exclusion_settings {
	struct exclusion_list cgroups;
	struct exclusion_list units;
	char cpus[OPTION_TEXT_SIZE]; /* as the user wrote them */
	bool isolated;               /* whether to exclude the CPUs in isolcpus and nohz_full */
};

extern const struct option_spec exclusion_options[];

/* Fills a zeroed `result` with what BPF needs. A cgroup or unit need not exist yet. */
int exclusions_compile(const struct exclusion_settings *settings, struct exclusions *result);
