/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/export/formats.h"

#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"

static const struct export_format formats[] = {
	{ "json", export_json, .suffixes = { ".json" } },
	{ "pprof", export_pprof, .not_text = true,
	  .detail = { .steps = STEPS_NONE, .traces = true }, .suffixes = { ".pprof", ".pb.gz" } },
	{ "folded", export_folded,
	  .detail = { .steps = STEPS_NONE, .by_program = true, .without_threads = true },
	  .suffixes = { ".folded" } },
	{ "html", export_html, .detail = { .by_program = true, .traces = true },
	  .suffixes = { ".html", ".htm" } },
	{ "bolt", .optimizer = &bolt_optimizer, .suffixes = { ".pa" } },
	{ "llvm", .optimizer = &llvm_optimizer },
	{ "gcc", .optimizer = &gcc_optimizer, .not_text = true, .suffixes = { ".afdo" } },
	{ "go", .optimizer = &go_optimizer, .not_text = true, .suffixes = { ".pgo" } },
};

const char *export_format_name(size_t index)
{
	return index < LENGTH(formats) ? formats[index].name : NULL;
}

int export_format_parse(const char *name, void *format)
{
	const char *names[LENGTH(formats) + 1] = { 0 };
	int choice;

	for (size_t i = 0; i < LENGTH(formats); i++)
		names[i] = formats[i].name;
	if (streq(name, "llvm-cs")) {
		log_warning("llvm-cs is now the same format as llvm, which gives faster code");
		name = "llvm";
	}
	choice = parse_choice(name, names);
	if (choice < 0)
		return choice;
	*(const struct export_format **)format = &formats[choice];
	return 0;
}

int export_format_of_path(const char *path, const struct export_format **format)
{
	AUTO_FREE char *known = NULL;

	for (const struct export_format *each = formats; each < formats + LENGTH(formats); each++) {
		for (size_t i = 0; i < LENGTH(each->suffixes) && each->suffixes[i]; i++) {
			size_t start = strlen(path) - min(strlen(path), strlen(each->suffixes[i]));

			if (strcasecmp(path + start, each->suffixes[i]) == 0) {
				*format = each;
				return 0;
			}
			text_extend(&known, ", ", xstrdup(each->suffixes[i]));
		}
	}
	return fail(-EINVAL, "%s", known);
}
