/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/optimizer.h"

#include "lib/base/log.h"
#include "lib/optimize/summary.h"

/* The share of executed ranges that must have source lines, and the share below which to warn. */
#define NEEDED_LINES 0.05
#define EXPECTED_LINES 0.9

/* Checks that a BOLT output can be mapped back: by BOLT's own table, or for a compiler by DWARF. */
static int check_rewritten(const struct optimizer *optimizer, const struct subject *subject)
{
	if (!subject->files.code->rewritten)
		return 0;
	if (!optimizer->needs_dwarf && !subject_has_section(subject, ".note.bolt_bat"))
		return fail(-ENOTSUP,
			    "%s is a BOLT output that cannot be mapped back, as it has no address "
			    "translation table; deploy one made by llvm-bolt --enable-bat, and "
			    "give it unstripped",
			    subject->path);
	if (optimizer->needs_dwarf && !subject_bolted_with(subject, "update-debug-sections"))
		return fail(-ENOTSUP,
			    "%s is a BOLT output that cannot be mapped back to source lines; run "
			    "llvm-bolt with --update-debug-sections",
			    subject->path);
	return 0;
}

static double share_with_lines(const struct optimizer_input *input)
{
	double all = 0, with_lines = 0;

	FOR_EACH(const struct weighted_count, range, &input->weighted->ranges) {
		all += range->count;
		if (origin_at(input->origins, range->key.second) != NO_ROW)
			with_lines += range->count;
	}
	return with_lines / all;
}

static int check_lines(const struct optimizer *optimizer, const struct optimizer_input *input)
{
	const char *path = input->subject->path;
	AUTO_FREE char *package = xasprintf("%s.dwp", path);
	double share;

	if (!input->origins)
		return fail(
			-ENODATA,
			"the format %s needs debug information, and %s has none; build with -g, "
			"and give the unstripped binary, or its debug file with --symbols",
			optimizer->format, path);

	if (optimizer->reads_packages && access(package, R_OK) == 0)
		return 0;

	share = share_with_lines(input);
	if (share < NEEDED_LINES)
		return fail(-ENODATA,
			    "the format %s needs debug information, and that of %s covers %.0f%% "
			    "of what ran; build all of it with -g, and keep any .dwo files, as a "
			    ".dwp file is not read",
			    optimizer->format, path, 100 * share);
	if (share < EXPECTED_LINES)
		log_warning(
			"%.0f%% of what ran in %s has no usable source lines, and so no profile",
			100 * (1 - share), path);
	return 0;
}

static char *shell_word(const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+.,/:@";
	struct buffer word = { 0 };

	if (!text || !text[strspn(text, plain)])
		return xstrdup(text);

	put_bytes(&word, "'", 1);
	for (; *text; text++)
		put_bytes(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	put_bytes(&word, "'", 1);
	return (char *)word.data;
}

static void advise(const struct optimizer *optimizer, const struct optimizer_request *request,
		   const struct optimizer_input *input)
{
	AUTO_FREE char *debug_path = subject_debug_path(input->subject);
	AUTO_FREE char *binary = shell_word(input->subject->path), *debug = shell_word(debug_path);
	AUTO_FREE char *output =
		shell_word(request->output->stream == stdout ? "PROFILE" : request->output->path);

	log_optimizer_summary(input->subject, input->runs, input->weighted);
	optimizer->advise(input, &(struct optimizer_files){ binary, debug, output });
}

int optimizer_export(const struct optimizer *optimizer, const struct optimizer_request *request)
{
	struct subject *subject = request->subject;
	AUTO_RUNS struct runs runs = { 0 };
	AUTO_WEIGHTED_EDGES struct weighted_edges weighted = { 0 };
	CLEANUP(origins_free) struct origins *origins = NULL;
	struct optimizer_input input = { subject, &runs, &weighted };
	int r;

	r = runs_find(&runs, subject, request->profiles, request->event);
	if (r < 0)
		return r;
	r = check_rewritten(optimizer, subject);
	if (r < 0)
		return r;
	r = weighted_edges_build(&weighted, subject, &runs, optimizer->by_caller);
	if (r < 0)
		return r;
	if (!weighted.ranges.count)
		return fail(-ENODATA,
			    "this profile has no branches that follow one another in %s, and an "
			    "optimizer needs the runs between them",
			    subject->path);

	if (optimizer->needs_dwarf) {
		origins = origins_open(subject);
		input.origins = origins;
		r = check_lines(optimizer, &input);
		if (r < 0)
			return r;
	}
	r = optimizer->write(&input, request->output->stream);
	if (r < 0)
		return r;
	r = output_commit(request->output);
	if (r < 0)
		return r;
	advise(optimizer, request, &input);
	return 0;
}
