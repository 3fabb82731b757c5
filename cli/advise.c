/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/commands.h"
#include "cli/input.h"
#include "lib/advise/advice.h"
#include "lib/report/terminal.h"

static const struct option_spec options[] = {
	{ "json", NULL, "write JSON", OPTION_FLAG },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof advise",
	.synopsis = "[--json] " INPUT_SYNOPSIS,
	.about = "Says what is worth changing, costliest first: unpredictable branches, needless\n"
		 "calls, and binaries that a better layout would make faster.",
	.examples = "  brprof advise -i profile.brprof\n"
		    "  brprof advise --unit postgresql --since 24h --min-percent 0.2\n"
		    "  brprof advise --json -i profile.brprof | jq '.findings[0]'\n",
	.reads_files = true,
};

struct settings {
	bool json;
	struct advice_settings advice;
	struct source_file_settings source_files;
};

static int run(const struct settings *settings, const struct input *input)
{
	AUTO_SELECTION struct selection selection = { 0 };
	CLEANUP(code_index_free) struct code_index *code_index = NULL;
	CLEANUP(source_cache_free) struct source_cache *sources = NULL;
	AUTO_ADVICE struct advice advice = { 0 };
	AUTO_JSON json *document = NULL;
	int r;

	r = source_cache_new(&settings->source_files, &sources);
	if (r < 0)
		return r;
	r = input_load(input, &selection);
	if (r < 0)
		return r;
	r = code_index_new(&selection, input->symbols, false, &code_index);
	if (r < 0)
		return r;

	advice = advise(&selection, code_index, sources, &settings->advice);
	if (!settings->json) {
		print_advice(&advice, stdout);
		return EXIT_SUCCESS;
	}
	document = json_of_advice(&advice);
	puts(json_line(document));
	return EXIT_SUCCESS;
}

int command_advise(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct input input = { .filter.detail = ADVICE_DETAIL };
	const struct option_group groups[] = {
		{ .specs = advice_options, .settings = &settings.advice },
		{ .specs = options, .settings = &settings.json },
		{ .specs = width_options, .settings = &forced_width },
		{ .specs = source_file_options, .settings = &settings.source_files },
		INPUT_GROUPS(&input),
		{ 0 },
	};

	input_parse(&usage, groups, &input, argc, argv, NULL);
	return run(&settings, &input);
}
