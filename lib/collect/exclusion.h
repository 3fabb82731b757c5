/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPUs, cgroups and units that are left alone. */
#pragma once

#include "lib/base/options.h"
#include "live.h"

/* Plain data, with lists as the user wrote them. Zeroed, it excludes nothing. */
struct exclusion_settings {
	char cpus[OPTION_TEXT_SIZE];
	char cgroups[OPTION_TEXT_SIZE];
	char units[OPTION_TEXT_SIZE];
	bool isolated; /* isolcpus and nohz_full */
};

extern const struct option_spec exclusion_options[];

/* What BPF needs, in a zeroed struct. A cgroup or unit need not exist yet. */
int exclusions_compile(const struct exclusion_settings *settings, struct exclusions *result);
