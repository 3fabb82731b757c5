/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/commands.h"
#include "cli/input.h"
#include "lib/analysis/lookup.h"
#include "lib/annotate/annotation.h"
#include "lib/base/log.h"
#include "lib/json/objects.h"
#include "lib/report/estimates.h"
#include "lib/report/summary.h"
#include "lib/report/views.h"

struct settings {
	const char *function;
	char binary[OPTION_TEXT_SIZE];
	bool by_line, all, att_syntax, json;
	uint64_t limit;
	struct source_file_settings source_files;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "by-line", NULL, "list the source in its own order, without instructions", OPTION_FLAG,
	  AT(by_line), .letter = 'l' },
	{ "all", NULL, "also show long stretches that were not seen to run", OPTION_FLAG, AT(all),
	  .letter = 'a' },
	{ "binary", "TEXT", "only in a binary whose name holds this", OPTION_TEXT,
	  .offset = AT(binary) },
	{ "limit", "N", "functions to show, where several have the name", OPTION_NUMBER, AT(limit),
	  "5", 1, UINT32_MAX, .letter = 'n' },
	{ "att", NULL, "write x86 in AT&T's syntax, not Intel's", OPTION_FLAG,
	  .offset = AT(att_syntax) },
	{ "json", NULL, "write JSON, with all instructions", OPTION_FLAG, .offset = AT(json) },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof annotate",
	.synopsis = "[FUNCTION] " INPUT_SYNOPSIS,
	.about = "Shows a function's instructions and source, with each block's share and each\n"
		 "branch's probability. Without FUNCTION it shows the hottest.",
	.examples = "  brprof annotate deflate -i profile.brprof\n"
		    "  brprof annotate Parser::next --by-line --source-dir ~/src/app -i "
		    "profile.brprof\n"
		    "  brprof annotate ExecScan --unit postgresql --since 10m\n",
};

static bool is_in_binary(void *row, void *text)
{
	return binary_matches(&((const struct hot_function *)row)->location, text);
}

static int choose_functions(const struct settings *settings, struct dict *functions)
{
	int r;

	if (!functions->count)
		return fail(-ENOENT, "there is no sample to annotate");
	if (*settings->binary)
		dict_filter(functions, is_in_binary, (void *)settings->binary);
	if (!functions->count)
		return fail(-ENOENT, "no sampled function is left by --binary '%s'",
			    settings->binary);

	r = functions_keep_named(functions, settings->function);
	if (r == 0 && functions->count > settings->limit)
		log_warning("%u functions have that name; --limit shows more of them",
			    functions->count);
	return r;
}

static void write_functions(const struct settings *settings, const struct selection *selection,
			    const struct code_index *code_index, struct source_cache *cache,
			    const struct dict *functions)
{
	AUTO_JSON json *document = json_of_selection(selection);
	json *list = json_set(document, "functions", json_new_list());

	json_set(document, "left_out", json_of_omissions(code_index, ANNOTATION_WANTS));
	json_add_index_estimates(document, code_index);
	for (uint32_t i = 0; i < min(functions->count, settings->limit); i++) {
		AUTO_ANNOTATION struct annotation annotation = annotate(
			code_index, cache, dict_row(functions, i), settings->all || settings->json);

		if (settings->json) {
			json_append(list, json_of_annotation(&annotation));
			continue;
		}
		fputs(i ? "\n" : "", stdout);
		print_annotation(&annotation, settings->by_line, stdout);
	}
	if (settings->json)
		puts(json_line(document));
}

static int run(const struct settings *settings, const struct input *input)
{
	AUTO_SELECTION struct selection selection = { 0 };
	CLEANUP(code_index_free) struct code_index *code_index = NULL;
	CLEANUP(source_cache_free) struct source_cache *cache = NULL;
	AUTO_DICT struct dict functions = { 0 };
	int r;

	r = source_cache_new(&settings->source_files, &cache);
	if (r < 0)
		return r;
	r = input_load(input, &selection);
	if (r < 0)
		return r;

	functions = hot_functions(selection.sum);
	r = choose_functions(settings, &functions);
	if (r < 0)
		return r;
	r = code_index_new(&selection, input->symbols, settings->att_syntax, &code_index);
	if (r < 0)
		return r;

	code_index_estimate(code_index);
	write_functions(settings, &selection, code_index, cache, &functions);
	return 0;
}

int command_annotate(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct input input = { .filter.detail = { STACKS_FUNCTIONS, STEPS_FLAT, .by_program = true,
						  .without_threads = true, .traces = true } };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		{ .specs = width_options, .settings = &forced_width },
		{ .specs = source_file_options, .settings = &settings.source_files },
		INPUT_GROUPS(&input),
		{ 0 },
	};

	input_parse(&usage, groups, &input, argc, argv, &settings.function);
	if (settings.function && !*settings.function)
		usage_error(&usage, "the function's name is empty");

	return run(&settings, &input);
}
