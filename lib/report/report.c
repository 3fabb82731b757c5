/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/report.h"

#include "lib/analysis/hot.h"
#include "lib/base/text.h"
#include "lib/export/names.h"
#include "lib/export/objects.h"
#include "lib/report/columns.h"
#include "lib/report/summary.h"

/* Of each stack, when all views share the screen. */
#define BRIEF_FRAMES 6

const char *const report_view_names[REPORT_VIEW_COUNT + 1] = { "all", "branches", "functions",
							       "stacks" };

struct report {
	const struct profile *profile;
	const struct report_settings *settings;
	struct books totals;
	bool has_branches, has_predictions, has_cycles;
	FILE *out;
};

/* Gives the number of rows to show. */
static uint32_t print_heading(const struct report *report, const char *what, uint32_t count)
{
	uint32_t shown = least(count, report->settings->limit);

	fprintf(report->out, "\nHot %s (%u of %s)\n", what, shown, GROUPED(count));
	return shown;
}

static void add_mispredicted(struct columns *table, const struct edge_counts *counts)
{
	columns_add_percent(table, counts->mispredicted, counts->mispredicted + counts->predicted);
}

static void print_branches(const struct report *report)
{
	const struct column columns[] = {
		{ .title = "Share" },
		{ .title = "Taken" },
		{ .title = "Mispredicted", .hidden = !report->has_predictions },
		{ .title = "Cycles", .hidden = !report->has_cycles },
		{ .title = "From", .left = true },
		{ .title = "To", .left = true },
		{ .title = "Binary", .left = true },
	};
	AUTO_DICT struct dict branches = hot_branches(report->profile);
	struct columns table = { .columns = columns, .count = LENGTH(columns) };

	if (!branches.count) {
		fputs("\nThis profile has no branches.\n", report->out);
		return;
	}

	for (uint32_t i = 0, shown = print_heading(report, "branches", branches.count); i < shown;
	     i++) {
		const struct hot_branch *branch = dict_row(&branches, i);

		columns_add_percent(&table, branch->counts.count,
				    report->totals.count[COUNT_BRANCHES]);
		columns_add_count(&table, branch->counts.count);
		add_mispredicted(&table, &branch->counts);
		columns_add_mean(&table, branch->counts.cycles, branch->counts.timed);
		columns_take(&table, name_place(&branch->from));
		columns_take(&table, name_place(&branch->to));
		columns_take(&table, name_binary(&branch->from));
	}
	columns_print(&table, report->out);
}

static void print_functions(const struct report *report)
{
	const struct column columns[] = {
		{ .title = "Self" },
		{ .title = "Total" },
		{ .title = "Samples" },
		{ .title = "Branches", .hidden = !report->has_branches },
		{ .title = "Mispredicted", .hidden = !report->has_predictions },
		{ .title = "Function", .left = true },
		{ .title = "Binary", .left = true },
	};
	AUTO_DICT struct dict functions = hot_functions(report->profile);
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown = print_heading(report, "functions", functions.count);

	for (uint32_t i = 0; i < shown; i++) {
		const struct hot_function *function = dict_row(&functions, i);

		columns_add_percent(&table, function->self, report->totals.count[COUNT_SAMPLES]);
		columns_add_percent(&table, function->total, report->totals.count[COUNT_SAMPLES]);
		columns_add_count(&table, function->self);
		columns_add_count(&table, function->edges.count);
		add_mispredicted(&table, &function->edges);
		columns_take(&table, name_function(&function->location));
		columns_take(&table, name_binary(&function->location));
	}
	columns_print(&table, report->out);
}

static char *describe_stack(const struct report *report, const struct hot_stack *stack)
{
	size_t room = report->settings->view == REPORT_ALL ? BRIEF_FRAMES : SIZE_MAX;
	bool more = stack->flags & STACK_CUT;
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	CHAIN_FOR_EACH(link, stack->process, stack->frames) {
		struct location location =
			profile_locate(report->profile, stack->process, link->place);
		AUTO_FREE char *name = name_function(&location);

		more |= room == 0;
		if (room-- == 0)
			break;
		fprintf(out, "%s%s", ftell(out) ? " < " : "", name);
	}
	fputs(more ? " < ..." : "", out);
	fclose(out);
	return must(text);
}

static void print_stacks(const struct report *report)
{
	const struct column columns[] = {
		{ .title = "Share" },
		{ .title = "Samples" },
		{ .title = "Command", .left = true },
		{ .title = "Stack, innermost first", .left = true },
	};
	AUTO_DICT struct dict stacks = hot_stacks(report->profile);
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown = print_heading(report, "stacks", stacks.count);

	for (uint32_t i = 0; i < shown; i++) {
		const struct hot_stack *stack = dict_row(&stacks, i);

		columns_add_percent(&table, stack->samples, report->totals.count[COUNT_SAMPLES]);
		columns_add_count(&table, stack->samples);
		columns_take(&table, name_process(stack->process));
		columns_take(&table, describe_stack(report, stack));
	}
	columns_print(&table, report->out);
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
	print_totals(report->out, json_get(summary, "totals"));
}

void report_print(const struct selection *selection, const struct report_settings *settings,
		  FILE *out)
{
	static void (*const views[REPORT_VIEW_COUNT])(const struct report *) = {
		[REPORT_BRANCHES] = print_branches,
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
