/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof optimize: from a selection to a faster binary, or to the profile that a compiler reads. */
#include "cli/commands.h"
#include "cli/input.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/export/formats.h"
#include "lib/toolchain/builds.h"
#include "lib/toolchain/toolchain.h"

/* The choices that name a compiler have the numbers of enum compiler_kind. */
enum {
	WITH_BOLT = 0,
	WITH_OWN_COMPILER = COMPILER_GO + 1
};

static const char *const with_names[] = {
	[WITH_BOLT] = "bolt",
	[COMPILER_GCC] = "gcc",
	[COMPILER_CLANG] = "clang",
	[COMPILER_RUSTC] = "rustc",
	[COMPILER_GO] = "go",
	[WITH_OWN_COMPILER] = "compiler",
	NULL,
};

struct settings {
	const char *binary;
	char output[OPTION_TEXT_SIZE];
	int with;
	char ran[OPTION_TEXT_SIZE];
	bool verbose;
	struct optimizer_settings optimizer;
};

static const struct option_spec options[] = {
	{ "output", "OUT", "where to write the faster binary, or the compiler's profile",
	  OPTION_TEXT, offsetof(struct settings, output), .letter = 'o' },
	{ "with", "TOOL", "bolt, gcc, clang, rustc, go; or compiler, for the one that built BINARY",
	  OPTION_CHOICE, offsetof(struct settings, with), "bolt", .choices = with_names },
	{ "ran", "PATH", "the build that ran, if that was an earlier one than BINARY", OPTION_TEXT,
	  .offset = offsetof(struct settings, ran) },
	{ "verbose", NULL, "show all that BOLT and the other tools print", OPTION_FLAG,
	  .offset = offsetof(struct settings, verbose) },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof optimize",
	.synopsis = "BINARY -o OUT [--with TOOL] [--ran PATH] " INPUT_SYNOPSIS,
	.about = "Makes a binary faster with BOLT, or writes a compiler's profile and prints its "
		 "flags.",
	.examples =
		"  brprof optimize ./server -o server.fast -i profile.brprof\n"
		"  brprof optimize build/server --ran /usr/bin/server --since 24h -o server.fast\n"
		"  brprof optimize ./server --with compiler -o server.prof\n",
	.reads_files = true,
};

/* The files of one run of the command. */
struct files {
	struct subject given;
	struct subject original; /* what BOLT made `given` from, if it did */
	struct subject ran;      /* the build that ran, if that is not `given` */
	struct selection selection;
};

static void files_clear(struct files *files)
{
	selection_clear(&files->selection);
	subject_close(&files->given);
	subject_close(&files->original);
	subject_close(&files->ran);
}

static struct subject *subject_that_ran(struct files *files)
{
	return files->ran.path ? &files->ran : &files->given;
}

static const struct subject *subject_to_rewrite(const struct files *files)
{
	return files->original.path ? &files->original : &files->given;
}

static int open_for_bolt(const struct input *input, struct files *files)
{
	if (files->given.files.code->rewritten) {
		int r = open_bolt_input(&files->original, &files->given, input->symbols);

		if (r < 0)
			return r;
		log_info("%s is BOLT's output; starting again from %s", files->given.path,
			 files->original.path);
	}
	return bolt_check(subject_to_rewrite(files));
}

/* If only a BOLT output of the binary ran, that takes its place as the profile's subject. */
static int load(const struct settings *settings, const struct input *input, struct files *files)
{
	bool wants_dwarf = settings->with != WITH_BOLT;
	int r;

	r = *settings->ran ? subject_open(&files->ran, settings->ran, input->symbols, wants_dwarf)
			   : 0;
	if (r < 0)
		return r;
	r = input_load_binary(input, subject_that_ran(files), &files->selection);
	if (r < 0)
		return r;
	if (*settings->ran || match_require(&files->given, &files->selection.parts) != -ESTALE)
		return 0;

	if (!open_bolt_output(&files->ran, &files->given, &files->selection.parts, settings->output,
			      input->symbols, wants_dwarf)) {
		r = match_require(&files->given, &files->selection.parts);
		return fail(r, "%s (--ran takes the build that ran)", error_text(r));
	}
	log_info("a BOLT output of %s ran; mapping its profile back through %s", files->given.path,
		 files->ran.path);
	selection_clear(&files->selection);
	return input_load_binary(input, &files->ran, &files->selection);
}

static int choose_compiler(const struct toolchain_job *job, int with, struct compiler *compiler)
{
	const struct optimizer_request *request = &job->request;
	const char *path = request->subject->path;
	AUTO_RUNS struct runs runs = { 0 };
	int r = runs_find(&runs, request->subject, request->profiles, request->settings->event);

	if (r < 0)
		return r;

	*compiler = compiler_of(request->subject, &runs);
	if (with == WITH_OWN_COMPILER && !compiler->kind)
		return fail(-ENODATA,
			    "%s does not say which compiler built it; name one with --with", path);
	if (with == WITH_OWN_COMPILER || with == (int)compiler->kind)
		return 0;
	if (with == COMPILER_GO || compiler->kind == COMPILER_GO)
		return fail(-EINVAL,
			    "%s built %s, so %s cannot use its profile; use --with compiler",
			    compiler_names[compiler->kind], path, with_names[with]);

	if (compiler->kind)
		log_warning("%s built the hot code of %s, so its profile may not suit %s",
			    compiler_names[compiler->kind], path, with_names[with]);
	*compiler = (struct compiler){ with };
	return 0;
}

/* The flags alone go to standard output, for a script to take. */
static int print_flags(const struct toolchain_job *job, struct compiler compiler)
{
	AUTO_FREE char *absolute = realpath(job->output->path, NULL);
	AUTO_FREE char *path = text_for_shell(absolute ?: job->output->path);
	AUTO_FREE char *flags = compiler_flags(compiler, job->request.subject, path);

	progress_stop();
	log_info("wrote %s; build again with these flags for %s%s:", job->output->path,
		 compiler_names[compiler.kind],
		 compiler.kind == COMPILER_RUSTC ? ", which need a nightly one or RUSTC_BOOTSTRAP=1"
						 : "");
	puts(flags);
	return 0;
}

static int write_for_compiler(const struct toolchain_job *job, int with)
{
	struct compiler compiler;
	int r = choose_compiler(job, with, &compiler);

	if (r < 0)
		return r;

	if (compiler.kind == COMPILER_GCC)
		r = optimizer_write(&gcc_optimizer, &job->request, job->output);
	else if (compiler.kind == COMPILER_GO)
		r = optimizer_write(&go_optimizer, &job->request, job->output);
	else
		r = llvm_make_profile(job, compiler);
	return r < 0 ? r : print_flags(job, compiler);
}

/* Only what this command could have written is replaced. */
static int check_previous(const struct output *output, int with)
{
	AUTO_CLOSE int fd = output_open_previous(output);
	CLEANUP(elf_file_free) struct elf_file *file = NULL;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	if (with == WITH_BOLT ? elf_file_open(fd, &file) == 0 && file->rewritten
			      : is_gcc_or_go_profile(fd) || is_llvm_profile(fd))
		return 0;
	return fail(-EEXIST, "will not replace %s: it is not %s; give -o another name",
		    output->path, with == WITH_BOLT ? "a BOLT output" : "a compiler's profile");
}

static int open_output(const struct settings *settings, struct output *output)
{
	int r = output_open(output, settings->output);

	if (r < 0)
		return r;
	if (output->stream == stdout)
		usage_error(&usage, "OUT cannot be standard output, where the result is described");
	return check_previous(output, settings->with);
}

static int optimize(const struct settings *settings, const struct input *input)
{
	__attribute__((cleanup(files_clear))) struct files files = { 0 };
	AUTO_WORKSPACE struct workspace workspace = { 0 };
	AUTO_OUTPUT struct output output = { 0 };
	struct toolchain_job job = { .workspace = &workspace, .output = &output };
	bool with_bolt = settings->with == WITH_BOLT;
	int r;

	r = subject_open(&files.given, settings->binary, input->symbols, !with_bolt);
	if (r < 0)
		return r;
	r = open_output(settings, &output);
	if (r < 0)
		return r;
	r = with_bolt ? open_for_bolt(input, &files) : 0;
	if (r < 0)
		return r;

	progress_start(PROGRESS_OWN_LINE);
	r = load(settings, input, &files);
	if (r < 0)
		return r;
	r = workspace_open(&workspace, settings->verbose);
	if (r < 0)
		return r;

	job.request = (struct optimizer_request){ &files.selection.parts, subject_that_ran(&files),
						  &settings->optimizer };
	progress_stage(0, "writing the profile");
	return with_bolt ? bolt_optimize(&job, subject_to_rewrite(&files))
			 : write_for_compiler(&job, settings->with);
}

static void check_settings(const struct settings *settings, const struct input *input)
{
	if (!settings->binary)
		usage_error(&usage, "give the binary to optimize");
	if (!*settings->output)
		usage_error(&usage, "give -o the file to write");
	if (same_file_at(settings->output, input->file))
		usage_error(&usage, "OUT would replace the profile");
	if (same_file_at(settings->output, settings->binary) ||
	    same_file_at(settings->output, settings->ran))
		usage_error(&usage, "OUT would replace the binary");
}

int command_optimize(int argc, char **argv)
{
	struct settings settings = { 0 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		{ .specs = optimizer_options, .settings = &settings.optimizer },
		INPUT_GROUPS(&input),
		{ 0 },
	};

	input_parse(&usage, groups, &input, argc, argv, &settings.binary);
	check_settings(&settings, &input);
	input.filter.detail = OPTIMIZER_DETAIL;

	return optimize(&settings, &input);
}
