/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/commands.h"
#include "cli/remote.h"
#include "lib/base/parse.h"

static const struct usage usage = {
	.command = "brprof pause",
	.synopsis = "[--socket PATH] DURATION",
	.about = "Has the daemon close its events for this long, at most a day, so that other "
		 "tools\n"
		 "have the PMU. Running captures end. A duration of 0 resumes at once.",
	.examples = "  sudo brprof pause 5m && sudo perf record -b -a\n",
};

int command_pause(int argc, char **argv)
{
	char socket[OPTION_TEXT_SIZE];
	const struct option_group groups[] = { { .specs = socket_options, .settings = socket },
					       { 0 } };
	uint64_t duration;
	json *parameters;
	int first, r;

	options_reset(groups);
	first = options_parse(&usage, groups, argc, argv);
	if (first + 1 != argc)
		usage_error(&usage, "give one duration");
	r = parse_duration(argv[first], 0, DAY, &duration);
	if (r < 0)
		usage_error(&usage, "%s", error_text(r));

	parameters = json_new();
	json_set_text(parameters, "duration", argv[first]);
	return varlink_call(socket, "io.brprof.Pause", parameters, false, NULL, NULL);
}
