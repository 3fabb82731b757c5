/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/summary.h"

#include <inttypes.h>
#include <stdarg.h>

#include "lib/base/text.h"
#include "lib/profile/window.h"
#include "lib/report/terminal.h"

#define LABEL_WIDTH 10
#define LINE_SIZE 1024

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
	if (json_get(window, "predicted"))
		print_field(
			out, "",
			"the branches are predicted, not recorded: no mispredictions or cycles");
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

/* Gives text such as "97.0% user, 3.0% kernel", to free. */
static char *shares_of(json *counts)
{
	char *text = xstrdup("");
	uint64_t total = 0;

	if (!json_object_is_type(counts, json_type_object))
		return text;

	json_object_object_foreach(counts, unused, part) {
		(void)unused;
		total += json_object_get_uint64(part);
	}
	json_object_object_foreach(counts, name, value) {
		AUTO_FREE char *before = text;

		text = xasprintf("%s%s%.1f%% %s", before, *before ? ", " : "",
				 100.0 * json_object_get_double(value) / (double)max(total, 1),
				 name);
	}
	return text;
}

static void print_traces(FILE *out, json *traces)
{
	AUTO_FREE char *ends = shares_of(json_get(traces, "ends"));
	uint64_t count = json_get_number(traces, "count");

	if (!traces)
		return;
	print_field(out, "Traces", "%s, of %.1f branches on average", GROUPED(count),
		    (double)json_get_number(traces, "branches") / (double)max(count, 1));
	print_field(out, "", "samples ended as: %s", ends);
}

void print_totals(FILE *out, json *counts)
{
	AUTO_FREE char *samples = shares_of(json_get(json_get(counts, "contexts"), "samples"));
	AUTO_FREE char *branches = shares_of(json_get(json_get(counts, "contexts"), "branches"));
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
		print_field(
			out, "",
			"any callers are approximate, as calls and returns could not be replayed");
	print_traces(out, json_get(counts, "traces"));
	print_counters(out, "Dropped", json_get(totals, "dropped"), "entries: ");
	print_counters(out, "Lost", json_get(totals, "lost"), "");
}
