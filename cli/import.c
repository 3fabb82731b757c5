/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/import.h"

#include "cli/commands.h"
#include "cli/output/profile_file.h"
#include "lib/base/progress.h"
#include "lib/import/perf_file.h"
#include "lib/source/sampling.h"

static const struct usage usage = {
	.command = "brprof import",
	.synopsis = "[-o FILE] PERF_DATA",
	.about = "Turns a recording of perf or simpleperf into a profile; - is standard input.\n"
		 "It needs root, as the samples are counted in the kernel.",
	.examples = "  sudo brprof import -o app.brprof perf.data\n"
		    "  sudo perf record -b -o - -- ./app | sudo brprof import -\n",
	.reads_files = true,
};

/*
 * Opens the output. If that is refused and the input is no recording, the two may have been
 * swapped, so the input's error is the one reported.
 */
static int open_output(struct output *output, const char *path, const char *input)
{
	CLEANUP(perf_file_free) struct perf_file *file = NULL;
	int refusal = profile_file_open(output, path), r;
	AUTO_FREE char *reason = NULL;
	struct stat status;

	if (refusal != -EEXIST || stat(input, &status) < 0 || !S_ISREG(status.st_mode))
		return refusal;

	reason = xstrdup(error_text(refusal));
	r = perf_file_open(input, &file);
	if (r < 0)
		return fail(r, "cannot import %s: %s", input, error_text(r));
	return fail(refusal, "%s", reason);
}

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
	r = open_output(&output, path, argv[first]);
	if (r < 0)
		return r;
	r = import_recording(argv[first], sampling.callers, &profiles);
	if (r < 0)
		return r;
	return profile_file_write(&output, &profiles);
}
