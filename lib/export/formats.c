/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/export/formats.h"

#include "lib/base/parse.h"

static const struct export_format formats[] = {
	{ "json", export_json },
	{ "pprof", export_pprof, .not_text = true, .detail.steps = STEPS_NONE },
	{ "folded", export_folded,
	  .detail = { .steps = STEPS_NONE, .by_program = true, .without_threads = true } },
	{ "html", export_html, .detail.by_program = true },
	{ "bolt", .optimizer = &bolt_optimizer },
	{ "llvm", .optimizer = &llvm_optimizer },
	{ "llvm-cs", .optimizer = &llvm_cs_optimizer },
	{ "gcc", .optimizer = &gcc_optimizer, .not_text = true },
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
	choice = parse_choice(name, names);
	if (choice < 0)
		return choice;
	*(const struct export_format **)format = &formats[choice];
	return 0;
}
