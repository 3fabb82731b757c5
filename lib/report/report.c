/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/report.h"

#include "lib/base/text.h"
#include "lib/export/objects.h"
#include "lib/report/summary.h"
#include "lib/report/views.h"

const char *const report_view_names[REPORT_VIEW_COUNT + 1] = {
	"all",          "branches",  "mispredictions", "blocks",
	"transactions", "functions", "stacks",         "registers",
};

uint32_t print_heading(const struct report *report, const char *title, uint32_t count)
{
	uint32_t shown = least(count, report->settings->limit);

	fprintf(report->out, "\n%s (%u of %s)\n", title, shown, GROUPED(count));
	return shown;
}

void print_absence(const struct report *report, const char *what)
{
	if (report->settings->view != REPORT_ALL)
		fprintf(report->out, "\nThis profile has no %s.\n", what);
}

void add_mispredicted(struct columns *table, const struct edge_counts *counts)
{
	columns_add_percent(table, counts->mispredicted, counts->mispredicted + counts->predicted);
}

static void print_summary(const struct report *report, const struct selection *selection)
{
	AUTO_JSON json *summary = json_of_selection(selection);
	json *windows = json_get(summary, "windows");
	const struct window *window = &report->profile->window;

	for (size_t i = 0; i < json_object_array_length(windows); i++)
		print_source(report->out, json_object_array_get_idx(windows, i));
	if (window->duration)
		print_field(report->out, "Duration", "%.2f s", (double)window->duration / SECOND);
	print_field(report->out, "Processes", "%s", GROUPED(report->profile->processes.count));
	print_totals(report->out, summary);
}

void report_print(const struct selection *selection, const struct report_settings *settings,
		  FILE *out)
{
	static void (*const views[REPORT_VIEW_COUNT])(const struct report *) = {
		[REPORT_BRANCHES] = print_branches,
		[REPORT_MISPREDICTIONS] = print_mispredictions,
		[REPORT_BLOCKS] = print_blocks,
		[REPORT_TRANSACTIONS] = print_transactions,
		[REPORT_REGISTERS] = print_registers,
		[REPORT_FUNCTIONS] = print_functions,
		[REPORT_STACKS] = print_stacks,
	};
	struct books totals = profile_totals(selection->sum);
	struct report report = {
		.profile = selection->sum,
		.settings = settings,
		.totals = totals,
		.has_branches = totals.count[COUNT_BRANCHES],
		.has_predictions =
			totals.count[COUNT_MISPREDICTED] || totals.count[COUNT_PREDICTED],
		.has_cycles = totals.count[COUNT_CYCLES],
		.out = out,
	};

	print_summary(&report, selection);
	if (!totals.count[COUNT_SAMPLES])
		return;

	for (int view = REPORT_ALL + 1; view < REPORT_VIEW_COUNT; view++)
		if (settings->view == REPORT_ALL || settings->view == view)
			views[view](&report);
}
