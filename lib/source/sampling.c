/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/sampling.h"

#include <inttypes.h>

#include "lib/aggregate/aggregator.h"
#include "lib/base/parse.h"
#include "lib/kernel/filters.h"

#define MIN_PERIOD 1000

const char *const source_names[SOURCE_COUNT + 1] = {
	[SOURCE_AUTO] = "auto",
	[SOURCE_HARDWARE] = "hardware",
	[SOURCE_CALL_STACK] = "callstack",
	[SOURCE_LOOKAHEAD] = "lookahead",
	[SOURCE_STACKS] = "stacks",
	[SOURCE_SNAPSHOT] = "snapshot",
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

/* Comparison operators. A longer one comes before any that it begins with, as <= before <. */
static const struct {
	const char *sign;
	uint64_t relations;
} comparisons[] = {
	{ "<=", RELATION_LESS | RELATION_EQUAL },
	{ ">=", RELATION_GREATER | RELATION_EQUAL },
	{ "!=", RELATION_LESS | RELATION_GREATER },
	{ "==", RELATION_EQUAL },
	{ "<", RELATION_LESS },
	{ ">", RELATION_GREATER },
	{ "=", RELATION_EQUAL },
	{ "", RELATION_EQUAL },
};

static int parse_condition(const char *text, void *field)
{
	const char *number;
	size_t i = 0;
	int64_t value;
	char *end;

	while (!(number = startswith(text, comparisons[i].sign)))
		i++;
	errno = 0;
	value = strtoll(number, &end, strcasestr(number, "0x") ? 16 : 10);
	if (end == number || *end || errno)
		return fail(-EINVAL, "'%s' is not a condition such as '<0', '!=0' or '-2'", text);

	*(struct condition *)field = (struct condition){ value, comparisons[i].relations };
	return 0;
}

char *condition_text(struct condition condition)
{
	for (size_t i = 0; i < LENGTH(comparisons); i++)
		if (comparisons[i].relations == condition.relations)
			return xasprintf("%s%" PRId64, comparisons[i].sign, condition.value);
	return xstrdup("");
}

static int parse_filter(const char *text, void *field)
{
	return filter_parse(text, field);
}

#define AT(field) offsetof(struct sampling, field)

const struct option_spec sampling_options[] = {
	{ "source", "S", "where branches come from", OPTION_CHOICE, AT(source), "auto",
	  .choices = source_names },
	{ "depth", "N", "branches a sample, at most (default: the source's own)", OPTION_NUMBER,
	  AT(depth), .low = LOOKAHEAD_MIN_DEPTH, .high = SAMPLE_MAX_ENTRIES },
	{ "trace-every", "N", "with look-ahead, trace one sample in N (default: 4)", OPTION_NUMBER,
	  AT(trace_every), .low = 1, .high = LOOKAHEAD_MAX_STRIDE },
	{ "event", "NAME", "what to sample on: cycles, branch-misses, taken-branches, r20c4, ...",
	  OPTION_TEXT, AT(event), .letter = 'e' },
	{ "period", "N", "a sample every N events, instead of a frequency", OPTION_NUMBER,
	  AT(period), .low = MIN_PERIOD, .high = INT64_MAX / 2 },
	{ "filter", "KINDS", "which branches the hardware records: any, cond, any_call, ...",
	  OPTION_CUSTOM, AT(filter), .parse = parse_filter },
	{ "counters", "EVENTS", "up to four events to count in each block, with commas",
	  OPTION_TEXT, .offset = AT(counters) },
	{ "user", NULL, "record only user space", OPTION_FLAG, .offset = AT(user) },
	{ "kernel", NULL, "record only the kernel", OPTION_FLAG, .offset = AT(kernel) },
	{ "at", "PROBE", "take snapshots at kprobe:NAME, tracepoint:NAME or uprobe:PATH:SYMBOL",
	  OPTION_TEXT, .offset = AT(at) },
	{ "returns", "CONDITION", "only when the kprobe's function returns this, such as '<0'",
	  OPTION_CUSTOM, AT(returns), .parse = parse_condition },
	{ "memory", "SIZE", "kernel memory for the counting tables, at most", OPTION_SIZE,
	  AT(memory), "32M", .low = TABLES_MIN_MEMORY, .high = TABLES_MAX_MEMORY },
	{ "unwind-memory", "SIZE", "kernel memory for unwind tables, at most", OPTION_SIZE,
	  AT(unwind_memory), "16M", .low = UNWIND_MIN_MEMORY, .high = UNWIND_MAX_MEMORY },
	{ 0 },
};

const struct option_spec counting_options[] = {
	{ "callers", "N", "callers to count each branch under, or 'all'", OPTION_CUSTOM,
	  AT(callers), "2", .parse = parse_callers },
	{ 0 },
};

enum source sampling_source(const struct sampling *sampling)
{
	if (sampling->source != SOURCE_AUTO)
		return sampling->source;
	if (*sampling->at)
		return SOURCE_SNAPSHOT;
	return sampling->filter || *sampling->counters ? SOURCE_HARDWARE : SOURCE_AUTO;
}

int sampling_check(const struct sampling *sampling)
{
	enum source source = sampling_source(sampling);
	bool snapshot = source == SOURCE_SNAPSHOT;

	if (snapshot != !!*sampling->at)
		return fail(-EINVAL, "the source snapshot and --at PROBE need each other");
	if (sampling->returns.relations && !startswith(sampling->at, "kprobe:"))
		return fail(-EINVAL, "--returns needs --at kprobe:NAME; a return probe in a user "
				     "program could crash it");
	if (source != SOURCE_HARDWARE && (sampling->filter || *sampling->counters))
		return fail(-EINVAL, "--filter and --counters need the source hardware, not %s",
			    source_names[source]);
	if (snapshot &&
	    (*sampling->event || sampling->period || sampling->user || sampling->kernel))
		return fail(-EINVAL,
			    "snapshots are taken at their probe and unfiltered, so --event, "
			    "--period, --user and --kernel do not apply");
	if ((source == SOURCE_CALL_STACK || source == SOURCE_LOOKAHEAD) && sampling->kernel &&
	    !sampling->user)
		return fail(-EINVAL,
			    "the source %s sees only user space; for --kernel, try hardware or "
			    "stacks",
			    source_names[source]);
	return 0;
}
