/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof import */
#include "lib/import/import.h"

#include "cli/commands.h"
#include "cli/profile_file.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/collect/sampling.h"

static const struct usage usage = {
	.command = "brprof import",
	.synopsis = "[-o FILE] PERF_DATA",
	.about = "Turns a recording of perf or simpleperf into a profile; - is standard input.\n"
		 "It needs root, as the samples are counted in the kernel.",
	.examples = "  sudo brprof import -o app.brprof perf.data\n"
		    "  sudo perf record -b -o - -- ./app | sudo brprof import -\n",
	.reads_files = true,
};

int command_import(int argc, char **argv)
{
	char path[OPTION_TEXT_SIZE];
	struct sampling sampling = { 0 };
	const struct option_group groups[] = {
		{ .specs = profile_file_options, .settings = path },
		{ .specs = counting_options, .settings = &sampling },
		{ 0 },
	};
	AUTO_PROFILES struct profiles profiles = { 0 };
	AUTO_OUTPUT struct output output = { 0 };
	int first, r;

	options_reset(groups);
	first = options_parse(&usage, groups, argc, argv);
	if (first + 1 != argc)
		usage_error(&usage, "give one perf.data file");
	if (same_file_at(path, argv[first]))
		usage_error(&usage, "the profile would replace the recording");

	progress_start(PROGRESS_OWN_LINE);
	r = profile_file_open(&output, path);
	if (r >= 0)
		r = import_recording(argv[first], sampling.callers, &profiles);
	if (r >= 0)
		r = profile_file_write(&output, &profiles);
	return r < 0 ? log_failure(r) : EXIT_SUCCESS;
}
