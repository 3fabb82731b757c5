/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/optimizer.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/optimize/inferred_edges.h"
#include "lib/optimize/summary.h"

/* The share of executed ranges that must have source lines, and the share below which to warn. */
#define NEEDED_LINES 0.05
#define EXPECTED_LINES 0.9

const struct option_spec optimizer_options[] = {
	{ "event", "NAME", "for an optimizer, use only the windows sampled on this event",
	  OPTION_TEXT, .offset = offsetof(struct optimizer_settings, event) },
	{ "gcc-version", "N", "the gcc that will read the profile (default: the binary's own)",
	  OPTION_NUMBER, offsetof(struct optimizer_settings, gcc_version), .low = 12, .high = 99 },
	{ 0 },
};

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
	const char *missing;
	double share;

	if (!input->origins)
		return fail(
			-ENODATA,
			"the format %s needs debug information, and %s has none; build with -g, "
			"and give the unstripped binary, or its debug file with --symbols",
			optimizer->format, path);

	share = share_with_lines(input);
	missing = origins_missing_file(input->origins);
	if (missing && share < EXPECTED_LINES)
		return fail(-ENODATA,
			    "the format %s needs debug information, and a part of that of %s is in "
			    "%s, which no file matches; give --symbols a directory that has it",
			    optimizer->format, path, missing);
	if (share < NEEDED_LINES)
		return fail(-ENODATA,
			    "the format %s needs debug information, and that of %s covers %.0f%% "
			    "of what ran; build all of it with -g",
			    optimizer->format, path, 100 * share);
	if (share < EXPECTED_LINES)
		log_warning(
			"%.0f%% of what ran in %s has no usable source lines, and so no profile",
			100 * (1 - share), path);
	return 0;
}

static void advise(const struct optimizer *optimizer, const struct optimizer_input *input,
		   const struct output *output)
{
	AUTO_FREE char *debug_path = subject_debug_path(input->subject);
	AUTO_FREE char *debug = debug_path ? text_for_shell(debug_path) : NULL;
	AUTO_FREE char *binary = text_for_shell(input->subject->path);
	AUTO_FREE char *path = text_for_shell(output->stream == stdout ? "PROFILE" : output->path);

	optimizer->advise(input, &(struct optimizer_files){ binary, debug, path });
}

static struct compiler reader_of(const struct optimizer *optimizer,
				 const struct optimizer_settings *settings, struct compiler builder)
{
	if (optimizer == &gcc_optimizer && settings->gcc_version)
		return (struct compiler){ COMPILER_GCC, settings->gcc_version };
	return builder;
}

static int write_profile(const struct optimizer *optimizer, const struct optimizer_request *request,
			 struct output *output, bool advises)
{
	struct subject *subject = request->subject;
	AUTO_RUNS struct runs runs = { 0 };
	AUTO_WEIGHTED_EDGES struct weighted_edges weighted = { 0 };
	CLEANUP(origins_free) struct origins *origins = NULL;
	struct optimizer_input input = { subject, &runs, &weighted };
	int r;

	r = runs_find(&runs, subject, request->profiles, request->settings->event);
	if (r < 0)
		return r;
	r = check_rewritten(optimizer, subject);
	if (r < 0)
		return r;
	r = weighted_edges_build(&weighted, subject, &runs);
	if (r < 0)
		return r;
	weighted_edges_infer(&weighted, subject, &runs);
	if (!weighted.ranges.count)
		return fail(-ENODATA,
			    "this profile has no branches that follow one another in %s, and an "
			    "optimizer needs the runs between them",
			    subject->path);

	if (optimizer->needs_dwarf) {
		input.compiler = compiler_of(subject, &runs);
		input.reader = reader_of(optimizer, request->settings, input.compiler);
		origins = origins_open(subject, input.reader);
		input.origins = origins;
		r = check_lines(optimizer, &input);
		if (r < 0)
			return r;
	}
	r = optimizer->write(&input, output->stream);
	if (r < 0)
		return r;
	r = output_commit(output);
	if (r < 0)
		return r;

	log_optimizer_summary(subject, &runs, &weighted);
	log_verdict(optimizer, &input);
	if (advises)
		advise(optimizer, &input, output);
	return 0;
}

int optimizer_write(const struct optimizer *optimizer, const struct optimizer_request *request,
		    struct output *output)
{
	return write_profile(optimizer, request, output, false);
}

int optimizer_export(const struct optimizer *optimizer, const struct optimizer_request *request,
		     struct output *output)
{
	return write_profile(optimizer, request, output, true);
}
