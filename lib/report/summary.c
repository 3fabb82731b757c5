/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/summary.h"

#include "lib/base/text.h"
#include "lib/estimate/code_estimates.h"
#include "lib/profile/window.h"
#include "lib/report/terminal.h"

#define LABEL_WIDTH 10
#define LINE_SIZE 1024

/* Nearly every profile loses a little. A brief summary mentions what is at least this share. */
#define LOSS_TO_MENTION 0.02

void print_field(FILE *out, const char *label, const char *format, ...)
{
	AUTO_FREE char *printable = NULL;
	char line[LINE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	printable = text_printable(line);
	print_labelled(out, terminal_width(out), label, LABEL_WIDTH, printable);
}

static char *describe_rate(json *window)
{
	if (json_get_number(window, "frequency"))
		return xasprintf(" at %" PRIu64 " Hz", json_get_number(window, "frequency"));
	if (json_get_number(window, "period"))
		return xasprintf(" every %s", GROUPED(json_get_number(window, "period")));
	return xstrdup("");
}

void print_branch_source(FILE *out, json *window)
{
	AUTO_FREE char *reasons = xstrdup(json_get_text(window, "reason"));
	AUTO_FREE char *rate = describe_rate(window);
	const char *event = json_get_text(window, "event");
	const char *filter = json_get_text(window, "filter");

	print_field(out, "Source", "%s%s%s%s%s%s", json_get_text(window, "source") ?: "none",
		    event ? ", on " : "", event ?: "", rate, filter ? ", branch filter " : "",
		    filter ?: "");
	if (json_get(window, "slowdown"))
		print_field(out, "", "slowed to 1/%s of that by the overhead budget",
			    GROUPED(json_get_number(window, "slowdown")));
	if (json_get(window, "burst_interval"))
		print_field(out, "",
			    "in short bursts, one every %.2g s on average, so figures vary more",
			    json_object_get_double(json_get(window, "burst_interval")));
	if (json_get(window, "predicted"))
		print_field(out, "", "the branches are looked ahead, not recorded by hardware");
	for (char *rest = reasons, *reason; (reason = strsep(&rest, "\n"));)
		print_field(out, "", "%s", reason);
}

static const char *meaning_of(const char *name)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		if (counter_losses[i] && streq(name, counter_names[i]))
			return counter_losses[i];
	for (size_t i = 0; i < LOSS_COUNT; i++)
		if (streq(name, loss_kinds[i].name))
			return loss_kinds[i].meaning;
	return name;
}

static void print_counters(FILE *out, const char *label, json *counters, const char *noun)
{
	if (!json_object_is_type(counters, json_type_object))
		return;

	json_object_object_foreach(counters, name, value) {
		print_field(out, label, "%s %s%s", GROUPED(json_object_get_uint64(value)), noun,
			    meaning_of(name));
		label = "";
	}
}

/* Gives text such as "97.0% user, 3.0% kernel", to free. One name may be left out. */
static char *shares_of(json *counts, const char *left_out)
{
	char *text = NULL;
	uint64_t total = 0;

	if (!json_object_is_type(counts, json_type_object))
		return xstrdup("");
	json_object_object_foreach(counts, key, part)
		total += streq(key, left_out) ? 0 : json_object_get_uint64(part);
	json_object_object_foreach(counts, name, value)
		if (!streq(name, left_out))
			text_extend(&text, ", ",
				    xasprintf("%.1f%% %s",
					      100.0 * json_object_get_double(value) /
						      (double)max(total, 1),
					      name));
	return text ?: xstrdup("");
}

static void print_traces(FILE *out, json *traces)
{
	const char *not_drawn = trace_ends[TRACE_NOT_DRAWN].name;
	uint64_t passed = json_get_number(json_get(traces, "ends"), not_drawn);
	AUTO_FREE char *ends = shares_of(json_get(traces, "ends"), not_drawn);
	uint64_t count = json_get_number(traces, "count");

	if (!traces)
		return;
	print_field(out, "Traces", "%s, of %.1f branches on average", GROUPED(count),
		    (double)json_get_number(traces, "branches") / (double)max(count, 1));
	if (passed)
		print_field(out, "", "%s samples were not drawn for a trace", GROUPED(passed));
	print_field(out, "", "%s ended as: %s", passed ? "the others" : "samples", ends);
}

void print_totals(FILE *out, json *counts)
{
	AUTO_FREE char *samples = shares_of(json_get(json_get(counts, "contexts"), "samples"), "");
	AUTO_FREE char *branches =
		shares_of(json_get(json_get(counts, "contexts"), "branches"), "");
	json *totals = json_get(counts, "totals");
	uint64_t entries = json_get_number(totals, "entries");
	uint64_t mispredicted = json_get_number(totals, "mispredicted");
	uint64_t reported = mispredicted + json_get_number(totals, "predicted");

	print_field(out, "Samples", "%s%s%s", GROUPED(json_get_number(totals, "samples")),
		    *samples ? ": " : "", samples);
	if (json_get(counts, "scaled"))
		print_field(out, "", "counts taken at a lowered rate are scaled to the full one");
	if (entries)
		print_field(out, "Branches", "%s of %s entries%s%s",
			    GROUPED(json_get_number(totals, "branches")), GROUPED(entries),
			    *branches ? ": " : "", branches);
	if (reported)
		print_field(out, "", "%s mispredicted, %.2f%% of taken executions",
			    GROUPED(mispredicted), 100.0 * (double)mispredicted / (double)reported);
	if (json_get(totals, "approximate_samples"))
		print_field(out, "", "their callers are approximate in %s of %s samples",
			    GROUPED(json_get_number(totals, "approximate_samples")),
			    GROUPED(json_get_number(totals, "samples")));
	print_traces(out, json_get(counts, "traces"));
	print_counters(out, "Dropped", json_get(totals, "dropped"), "entries: ");
	print_counters(out, "Lost", json_get(totals, "lost"), "");
}

/* What a loss is a part of. This is 0 for a loss that is worth a mention however small it is. */
static uint64_t whole_of_loss(const struct profile *profile, const struct counters *totals,
			      enum loss loss)
{
	switch (loss) {
	case LOSS_SIDELINED:
	case LOSS_GAP:
		return profile->window.duration / MILLISECOND;
	case LOSS_KERNEL_ESTIMATE:
	case LOSS_THROTTLED:
	case LOSS_EMPTY_SNAPSHOTS:
	case LOSS_RING_REGISTERS:
		return totals->count[COUNT_SAMPLES];
	case LOSS_PROBES_SKIPPED:
	case LOSS_PROBE_ENTRIES:
		return UINT64_MAX; /* these two are left out by design */
	default:
		return 0;
	}
}

static void add_if_notable(json *losses, const char *name, uint64_t count, uint64_t whole)
{
	if ((double)count >= LOSS_TO_MENTION * (double)whole)
		json_set_nonzero(losses, name, count);
}

void print_notable_losses(FILE *out, const struct profile *profile)
{
	struct counters totals = profile_totals(profile);
	AUTO_JSON json *dropped = json_new(), *lost = json_new();

	json_set_nonzero(dropped, counter_names[DROP_TABLE_FULL], totals.count[DROP_TABLE_FULL]);
	for (enum counter i = 0; i < COUNTER_COUNT; i++)
		if (counter_losses[i])
			add_if_notable(lost, counter_names[i], totals.count[i],
				       totals.count[i == COUNT_RANGES_REJECTED ? COUNT_ENTRIES
									       : COUNT_SAMPLES]);
	for (enum loss i = 0; i < LOSS_COUNT; i++)
		add_if_notable(lost, loss_kinds[i].name, profile->window.losses[i],
			       whole_of_loss(profile, &totals, i));

	print_counters(out, "Dropped", dropped, "entries: ");
	print_counters(out, "Lost", lost, "");
}

static void add_omission(json *list, const char *what, const char *why)
{
	json_append(list, json_take_text(xasprintf("%s, as %s", what, why)));
}

static void add_measurements(json *list, const struct code_index *code_index, unsigned int missing)
{
	const char *why = code_index->profile->window.sampling_config.looks_ahead
				  ? "only branch hardware measures them"
				  : "the branch records do not report them";
	bool lacks_rates = missing & HAS_MISPREDICTION_RATES;

	if (lacks_rates && code_index->estimates) {
		AUTO_FREE char *shortage = estimates_why_unknown(code_index->estimates->branches);

		add_omission(list, "estimated mispredictions", shortage);
		lacks_rates = false;
	}
	if (missing & HAS_CYCLES)
		add_omission(list, lacks_rates ? "mispredictions and cycles" : "cycles", why);
	else if (lacks_rates)
		add_omission(list, "mispredictions", why);
}

static const char *why_no_ranges(const struct sampling_config *config)
{
	if (config->mode == MODE_CALL_STACK)
		return "the records hold call stacks, not a history of branches";
	if (*config->filter && !strstr(config->filter, "any,") && !streq(config->filter, "any"))
		return "they need every branch, and the branch filter kept only some";
	return "no two successive branches were recorded in one known mapping";
}

json *json_of_omissions(const struct code_index *code_index, unsigned int wanted)
{
	const struct sampling_config *config = &code_index->profile->window.sampling_config;
	unsigned int missing = wanted & ~code_index->features;
	json *list = json_new_list();

	if (missing && !code_index_has(code_index, HAS_BRANCHES)) {
		add_omission(list, "all about branches", "the samples hold call stacks only");
		return list;
	}
	add_measurements(list, code_index, missing);
	if (missing & HAS_RANGES)
		add_omission(list, "not-taken counts, blocks and loops", why_no_ranges(config));
	if (missing & HAS_CALLERS)
		add_omission(list, "callers", "none were recorded");
	return list;
}

void print_omissions(FILE *out, json *list)
{
	for (size_t i = 0; i < json_object_array_length(list); i++)
		print_field(out, i ? "" : "Left out", "%s",
			    json_object_get_string(json_object_array_get_idx(list, i)));
}
