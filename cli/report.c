/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof report */
#include "lib/report/report.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "lib/base/log.h"

static const struct option_spec options[] = {
	{ "view", "VIEW", "what to show", OPTION_CHOICE, offsetof(struct report_settings, view),
	  "all", .choices = report_view_names },
	{ "limit", "N", "rows of each view", OPTION_NUMBER, offsetof(struct report_settings, limit),
	  "20", 1, UINT32_MAX, .letter = 'n' },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof report",
	.synopsis = "[-i FILE | --socket PATH] [FILTER...]",
	.about = "Shows the hottest branches, functions and stacks of a profile, or of the daemon.",
	.examples = "  brprof report -i profile.brprof\n"
		    "  brprof report --unit postgresql --since 10m --view branches -n 50\n",
};

int command_report(int argc, char **argv)
{
	AUTO_SELECTION struct selection selection = { 0 };
	struct report_settings settings = { 0 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		INPUT_GROUPS(&input),
		{ 0 },
	};
	int r;

	input_parse(&usage, groups, &input, argc, argv);
	r = input_load(&input, &selection);
	if (r < 0)
		return log_failure(r);

	report_print(&selection, &settings, stdout);
	return EXIT_SUCCESS;
}
