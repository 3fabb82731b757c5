/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/sampling.h"

#include "lib/base/parse.h"
#include "lib/collect/aggregator.h"

#define MIN_DEPTH 16

const char *const source_names[SOURCE_COUNT + 1] = {
	[SOURCE_AUTO] = "auto",
	[SOURCE_HARDWARE] = "hardware",
	[SOURCE_STACKS] = "stacks",
};

static int parse_callers(const char *text, void *field)
{
	if (strcasecmp(text, "all") == 0)
		*(uint64_t *)field = CALLERS_ALL;
	else if (parse_number(text, 0, CALLERS_ALL, field) < 0)
		return fail(-EINVAL, "'%s' is neither 'all' nor a whole number from 0 to %d", text,
			    CALLERS_ALL);
	return 0;
}

#define AT(field) offsetof(struct sampling, field)

const struct option_spec sampling_options[] = {
	{ "source", "S", "where branches come from", OPTION_CHOICE, AT(source), "auto",
	  .choices = source_names },
	{ "depth", "N", "branches a sample, at most (default: the source's own)", OPTION_NUMBER,
	  AT(depth), .low = MIN_DEPTH, .high = SAMPLE_MAX_ENTRIES },
	{ "memory", "SIZE", "kernel memory for the counting tables", OPTION_SIZE, AT(memory), "32M",
	  .low = TABLES_MIN_MEMORY, .high = TABLES_MAX_MEMORY },
	{ 0 },
};

const struct option_spec counting_options[] = {
	{ "callers", "N", "callers to count each branch under, or 'all'", OPTION_CUSTOM,
	  AT(callers), "2", .parse = parse_callers },
	{ 0 },
};
