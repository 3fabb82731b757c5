/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/report.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "lib/estimate/code_estimates.h"

#define ROWS_OF_ALL_VIEWS 10
#define ROWS_OF_ONE_VIEW 30
#define FEWEST_DETAILS 4

struct settings {
	struct report_settings report;
	char sort[OPTION_TEXT_SIZE];
};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "view", "VIEW", "what to show", OPTION_CHOICE, AT(report.view), "all",
	  .choices = report_view_names, .letter = 'v' },
	{ "limit", "N", "rows of each view (default 10, and 30 of a single view)", OPTION_NUMBER,
	  AT(report.limit), .low = 1, .high = UINT32_MAX, .letter = 'n' },
	{ "sort", "KEY", "highest first by a column, such as count, taken_rate or trips",
	  OPTION_TEXT, AT(sort), .letter = 's' },
	{ "reverse", NULL, "lowest first", OPTION_FLAG, AT(report.reverse), .letter = 'r' },
	{ "function", "TEXT", "only rows in a function whose name holds this", OPTION_TEXT,
	  .offset = AT(report.function) },
	{ "binary", "TEXT", "only rows in a binary whose name holds this", OPTION_TEXT,
	  .offset = AT(report.binary) },
	{ "min-count", "N", "only rows that were seen so often", OPTION_NUMBER,
	  AT(report.min_count), .high = UINT64_MAX },
	{ "callers", "N", "split each branch by its innermost N callers", OPTION_NUMBER,
	  AT(report.callers), .low = 1, .high = 1024 },
	{ "verbose", NULL, "also say how the samples were taken, and all that was lost",
	  OPTION_FLAG, .offset = AT(report.verbose) },
	{ "json", NULL, "write JSON", OPTION_FLAG, .offset = AT(report.json) },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof report",
	.synopsis = "[--view VIEW] " INPUT_SYNOPSIS,
	.about = "Shows the hottest functions, branches, loops and stacks of a profile, or of the\n"
		 "daemon.",
	.examples = "  brprof report profile.brprof\n"
		    "  brprof report --unit postgresql --since 10m --view branches -n 50\n"
		    "  brprof report profile.brprof -v branches --function parse --callers 1\n"
		    "  brprof report profile.brprof -v callgraph --function malloc\n"
		    "  brprof report profile.brprof -v mispredictions --sort misprediction_rate\n"
		    "  brprof report profile.brprof -v loops --json | jq '.views.loops.rows[0]'\n",
	.reads_files = true,
};

static void complete(struct settings *settings)
{
	struct report_settings *report = &settings->report;
	int r = *settings->sort ? report_find_sort(report->view, settings->sort, &report->sort) : 0;

	if (r < 0)
		usage_error(&usage, "--sort: %s", error_text(r));
	report->without_trifles = report->view == REPORT_ALL && !report->json && !report->limit &&
				  !report->sort && !report->reverse && !report->min_count &&
				  !*report->function && !*report->binary;
	if (!report->limit)
		report->limit = report->view == REPORT_ALL ? ROWS_OF_ALL_VIEWS : ROWS_OF_ONE_VIEW;
	report->details = report->json                 ? UINT64_MAX
			  : report->view == REPORT_ALL ? FEWEST_DETAILS
						       : max(report->limit, FEWEST_DETAILS);
	if (report->json && !report->callers)
		report->callers = 1;
}

int command_report(int argc, char **argv)
{
	AUTO_SELECTION struct selection selection = { 0 };
	CLEANUP(code_index_free) struct code_index *code_index = NULL;
	struct settings settings = { 0 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		{ .specs = width_options, .settings = &forced_width },
		INPUT_GROUPS(&input),
		{ 0 },
	};
	int r;

	input_parse(&usage, groups, &input, argc, argv, NULL);
	complete(&settings);
	input.filter.detail = report_detail(&settings.report);
	r = input_load(&input, &selection);
	if (r < 0)
		return r;
	r = code_index_new(&selection, input.symbols, false, &code_index);
	if (r < 0)
		return r;

	if (input.filter.detail.traces)
		code_index_estimate(code_index);
	report_write(&selection, code_index, &settings.report, stdout);
	return EXIT_SUCCESS;
}
