/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof export */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/export/formats.h"

struct settings {
	const struct export_format *format;
	char output[OPTION_TEXT_SIZE];
};

static int parse_format(const char *text, void *field)
{
	return export_format_find(text, field);
}

static const struct option_spec options[] = {
	{ "format", "FORMAT", "json, pprof or folded", OPTION_CUSTOM,
	  offsetof(struct settings, format), .parse = parse_format, .letter = 'f' },
	{ "output", "OUT", "where to write; - is standard output", OPTION_TEXT,
	  offsetof(struct settings, output), "-", .letter = 'o' },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof export",
	.synopsis = "--format FORMAT [-o OUT] [-i FILE | --socket PATH] [FILTER...]",
	.about = "Writes a profile, or a part of the daemon's history, in another format.",
	.examples = "  brprof export --format json -i profile.brprof | jq .totals\n"
		    "  brprof export --format folded --unit nginx --since 1h -o nginx.folded\n",
};

static int export(const struct settings *settings, const struct input *input)
{
	AUTO_SELECTION struct selection selection = { 0 };
	AUTO_OUTPUT struct output output = { 0 };
	int r;

	progress_start(PROGRESS_OWN_LINE);
	r = input_load(input, &selection) ?: output_open(&output, settings->output, 0600);
	if (r < 0)
		return r;

	progress_stage(0, "writing %s", settings->format->name);
	if (isatty(fileno(output.stream)))
		progress_stop();
	r = settings->format->write(
		&(struct export_request){ .selection = &selection, .out = output.stream });
	return r < 0 ? r : output_commit(&output);
}

int command_export(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		INPUT_GROUPS(&input),
		{ 0 },
	};
	int r;

	input_parse(&usage, groups, &input, argc, argv);
	if (!settings.format)
		usage_error(&usage, "give a --format");
	if (same_file_at(settings.output, input.file))
		usage_error(&usage, "the export would replace the profile");

	r = export(&settings, &input);
	return r < 0 ? log_failure(r) : EXIT_SUCCESS;
}
