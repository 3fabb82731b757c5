/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/event_names.h"

#include "lib/kernel/pfm.h"

static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} generic_events[] = {
	{ TIMER_EVENT, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ TAKEN_BRANCHES_EVENT, PERF_TYPE_RAW, 0 },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
};

static bool parse_raw(const char *name, uint64_t *config)
{
	const char *digits = startswith(name, "r0x") ?: startswith(name, "0x") ?: startswith(name, "r");

	if (!digits || !*digits || strlen(digits) > 2 * sizeof(*config) ||
	    digits[strspn(digits, "0123456789abcdefABCDEF")])
		return false;
	*config = strtoull(digits, NULL, 16);
	return true;
}

int event_encode(const char *name, struct perf_event_attr *attributes)
{
	struct encoding encoding = { .type = PERF_TYPE_RAW };
	size_t i = 0;
	int r = 0;

	while (i < LENGTH(generic_events) && strcasecmp(name, generic_events[i].name) != 0)
		i++;

	if (i < LENGTH(generic_events))
		encoding = (struct encoding){ generic_events[i].type, generic_events[i].config, 0 };
	else if (!parse_raw(name, &encoding.config))
		r = pfm_encode(name, &encoding);
	if (r < 0)
		return r;

	attributes->type = encoding.type;
	attributes->config = encoding.config;
	attributes->config1 = encoding.config1;
	return 0;
}

bool event_is_portable(const char *name)
{
	uint64_t config;

	for (size_t i = 0; i < LENGTH(generic_events); i++)
		if (strcasecmp(name, generic_events[i].name) == 0)
			return true;
	return parse_raw(name, &config);
}
