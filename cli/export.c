/* SPDX-License-Identifier: BSD-2-Clause */

#include "cli/commands.h"
#include "cli/input.h"
#include "lib/base/output.h"
#include "lib/base/progress.h"
#include "lib/export/formats.h"

struct settings {
	const struct export_format *format;
	char output[OPTION_TEXT_SIZE];
	char binary[OPTION_TEXT_SIZE];
	struct optimizer_settings optimizer;
	struct source_file_settings source_files;
};

static const struct option_spec options[] = {
	{ "format", "FORMAT", "json, pprof, folded, html; or for optimizers bolt, llvm, gcc, go",
	  OPTION_CUSTOM, offsetof(struct settings, format), .parse = export_format_parse,
	  .letter = 'f', .name_choice = export_format_name },
	{ "output", "OUT", "where to write; - is standard output", OPTION_TEXT,
	  offsetof(struct settings, output), "-", .letter = 'o' },
	{ "binary", "PATH", "the binary to optimize: what ran, or its unstripped twin", OPTION_TEXT,
	  .offset = offsetof(struct settings, binary) },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof export",
	.synopsis = "[--format FORMAT] [--binary PATH] [-o OUT] " INPUT_SYNOPSIS,
	.about = "Writes a profile, or a part of the daemon's history, in another format.\n"
		 "Without --format, the suffix of OUT chooses it.",
	.examples = "  brprof export --format json profile.brprof | jq .totals\n"
		    "  brprof export --unit nginx --since 1h -o nginx.folded\n"
		    "  brprof export profile.brprof -o report.html\n"
		    "  brprof export --format bolt --binary ./server --since 24h -o server.pa\n",
	.reads_files = true,
};

static int load(const struct input *input, struct selection *selection,
		const struct subject *subject, FILE *out)
{
	int r;

	progress_start(PROGRESS_OWN_LINE);
	r = subject ? input_load_binary(input, subject, selection) : input_load(input, selection);
	progress_stage(0, "writing the export");
	if (isatty(fileno(out)))
		progress_stop();
	return r;
}

static int export_selection(const struct settings *settings, const struct input *input,
			    struct output *output)
{
	AUTO_SELECTION struct selection selection = { 0 };
	struct export_request request = { &selection, input->symbols, output->stream,
					  &settings->source_files };
	int r = load(input, &selection, NULL, output->stream);

	if (r < 0)
		return r;
	r = settings->format->write(&request);

	return r < 0 ? r : output_commit(output);
}

static int export_binary(const struct settings *settings, const struct input *input,
			 struct output *output)
{
	const struct optimizer *optimizer = settings->format->optimizer;
	AUTO_SELECTION struct selection selection = { 0 };
	AUTO_SUBJECT struct subject subject = { 0 };
	struct optimizer_request request = { &selection.parts, &subject, &settings->optimizer };
	int r;

	r = subject_open(&subject, settings->binary, input->symbols, optimizer->needs_dwarf);
	if (r < 0)
		return r;
	r = load(input, &selection, &subject, output->stream);
	if (r < 0)
		return r;
	return optimizer_export(optimizer, &request, output);
}

static int check_previous(const struct output *output)
{
	AUTO_CLOSE int fd = output_open_previous(output);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	if (!is_export(fd))
		return fail(-EEXIST,
			    "will not replace %s: it is not an export; give -o another name",
			    output->path);
	return 0;
}

static int export(const struct settings *settings, const struct input *input)
{
	AUTO_OUTPUT struct output output = { 0 };
	int r;

	r = output_open(&output, settings->output);
	if (r < 0)
		return r;
	r = check_previous(&output);
	if (r < 0)
		return r;
	if (settings->format->not_text && isatty(fileno(output.stream)))
		return fail(-EINVAL, "the format %s is not text; give -o a file",
			    settings->format->name);

	if (settings->format->optimizer)
		return export_binary(settings, input, &output);
	return export_selection(settings, input, &output);
}

static void check_settings(const struct settings *settings, const struct input *input)
{
	const struct export_format *format = settings->format;

	if (format->optimizer && !*settings->binary)
		usage_error(&usage, "the format %s is of one binary; give it with --binary",
			    format->name);
	if (!format->optimizer &&
	    (*settings->binary || *settings->optimizer.event || settings->optimizer.gcc_version))
		usage_error(&usage,
			    "--binary, --event and --gcc-version are for the optimizers' formats; "
			    "see --exe and --build-id");
	if (same_file_at(settings->output, input->file))
		usage_error(&usage, "the export would replace the profile");
	if (same_file_at(settings->output, settings->binary))
		usage_error(&usage, "the export would replace the binary");
}

int command_export(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		{ .specs = optimizer_options, .settings = &settings.optimizer },
		{ .specs = source_file_options, .settings = &settings.source_files },
		INPUT_GROUPS(&input),
		{ 0 },
	};
	int r;

	input_parse(&usage, groups, &input, argc, argv, NULL);
	r = settings.format ? 0 : export_format_of_path(settings.output, &settings.format);
	if (!settings.format)
		usage_error(&usage, "give a --format, or -o a name that ends in %s", error_text(r));
	check_settings(&settings, &input);
	input.filter.detail =
		settings.format->optimizer ? OPTIMIZER_DETAIL : settings.format->detail;

	return export(&settings, &input);
}
