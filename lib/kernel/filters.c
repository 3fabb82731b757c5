/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/filters.h"

#define NARROWING_BITS                                                                             \
	(PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |                             \
	 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP |     \
	 PERF_SAMPLE_BRANCH_CALL)

/* These bits leave branches out even when "any" is set too. */
#define EXCLUDING_BITS                                                                             \
	(PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX |       \
	 PERF_SAMPLE_BRANCH_CALL_STACK)

/* perf's words for the bits of a branch filter, by bit number. */
static const char *const filter_words[] = {
	"u",        "k",         "hv",        "any",      "any_call", "any_ret", "ind_call",
	"abort_tx", "in_tx",     "no_tx",     "cond",     "stack",    "ind_jmp", "call",
	"no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter",
};

/* Whether only user branches are recorded. A filter with no privilege bit takes the event's. */
static bool user_only(const struct perf_event_attr *attributes)
{
	uint64_t levels = attributes->branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL;

	if (!levels)
		return attributes->exclude_kernel && !attributes->exclude_user;
	return (levels & PERF_SAMPLE_BRANCH_USER) && !(levels & PERF_SAMPLE_BRANCH_KERNEL);
}

uint32_t filter_sample_flags(const struct perf_event_attr *attributes)
{
	uint64_t filter = attributes->branch_sample_type;
	uint32_t flags = 0;

	if (!(attributes->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return 0;
	if (user_only(attributes))
		flags |= SAMPLE_USER_ONLY;
	if ((filter & EXCLUDING_BITS) ||
	    ((filter & NARROWING_BITS) && !(filter & PERF_SAMPLE_BRANCH_ANY)))
		flags |= SAMPLE_FILTERED;
	if (filter & PERF_SAMPLE_BRANCH_CALL_STACK)
		flags |= SAMPLE_CALL_STACK;
	return flags;
}

void filter_describe(const struct perf_event_attr *attributes,
		     struct sampling_config *sampling_config)
{
	if (!(attributes->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return;

	if (attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		sampling_config->mode = MODE_CALL_STACK;
	for (size_t bit = 0; bit < LENGTH(filter_words); bit++) {
		size_t used = strlen(sampling_config->filter);

		if (attributes->branch_sample_type >> bit & 1)
			snprintf(sampling_config->filter + used,
				 sizeof(sampling_config->filter) - used, "%s%s", used ? "," : "",
				 filter_words[bit]);
	}
}

int filter_parse(const char *text, uint64_t *bits)
{
	const uint64_t allowed = (PERF_SAMPLE_BRANCH_ANY | NARROWING_BITS | EXCLUDING_BITS) &
				 ~(uint64_t)PERF_SAMPLE_BRANCH_CALL_STACK;
	AUTO_FREE char *words = xstrdup(text);
	uint64_t parsed = 0;

	for (char *rest = words, *word; (word = strtok_r(rest, ", ", &rest));) {
		size_t bit = 0;

		while (bit < LENGTH(filter_words) && strcasecmp(word, filter_words[bit]) != 0)
			bit++;
		if (!(allowed >> bit & 1))
			return fail(-EINVAL,
				    "'%s' is not one of any, any_call, any_ret, ind_call, ind_jmp, "
				    "call, cond, abort_tx, in_tx, no_tx; see also --user, --kernel "
				    "and --source callstack",
				    word);
		parsed |= 1ULL << bit;
	}
	if (!parsed)
		return fail(-EINVAL, "the value is empty");

	*bits = parsed;
	return 0;
}
