/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs perf2bolt on the build that ran, and llvm-bolt on the one that is to be optimized. */
#include <math.h>

#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/optimize/bolt_support.h"
#include "lib/toolchain/bolt_log.h"
#include "lib/toolchain/debug_links.h"
#include "lib/toolchain/file_tables.h"
#include "lib/toolchain/toolchain.h"
#include "lib/toolchain/tools.h"

#define PACKAGE "bolt-22"

/* The files in the workspace. Only the YAML form has the hashes that match blocks across builds. */
#define AGGREGATED "profile.pa"
#define FDATA "profile.fdata"
#define YAML "profile.yaml"
#define OPTIMIZED "optimized"

#define MAX_SKIPPED_FUNCTIONS 8

/* BOLT aligns code for huge pages, which adds three of them to the file. */
#define HUGE_PAGE_SIZE (2 * MIB)

/* If less of a profile than this fits the binary, its hot code would be laid out as cold. */
#define NEEDED_FIT 0.5

/* The share of the branches in functions that BOLT left alone, above which to say so. */
#define NOTABLE_SHARE 0.2

struct rewrite {
	const struct toolchain_job *job;
	const struct subject *binary;
	char *tool;
	char *input;
	bool has_relocations;
	bool is_other_build;
	bool keeps_dwarf;
	char *skipped; /* the functions to leave alone, with commas between them */
};

static void rewrite_clear(struct rewrite *rewrite)
{
	free(rewrite->tool);
	free(rewrite->input);
	free(rewrite->skipped);
}

/* The subject's own files; or its unstripped twin alone, since that is what BOLT then gets. */
static enum bolt_support support_of(const struct subject *binary)
{
	struct binary_files files = binary->files;

	if (!files.code->has_symtab && files.debug && files.debug->has_code)
		files.code = files.debug;
	return bolt_support_of(&files);
}

int bolt_check(const struct subject *binary)
{
	enum bolt_support support = support_of(binary);
	AUTO_FREE char *tool = NULL;

	if (support != BOLT_FULL && support != BOLT_WITHOUT_RELOCATIONS)
		return fail(-ENOTSUP, "cannot optimize %s with BOLT: %s", binary->path,
			    bolt_support_text(support));
	return find_llvm_tool("llvm-bolt", 0, PACKAGE, &tool);
}

static int convert_profile(const struct rewrite *rewrite)
{
	const struct toolchain_job *job = rewrite->job;
	AUTO_COMMAND struct command command = { 0 };
	AUTO_FREE char *tool = NULL, *ran = NULL;
	int r;

	r = find_tool_beside(rewrite->tool, "perf2bolt", &tool);
	if (r < 0)
		return r;
	r = job->request.subject == rewrite->binary
		    ? 0
		    : job_unstrip(job, job->request.subject, "unstripped-that-ran", &ran);
	if (r < 0)
		return r;

	command_add_all(&command, (const char *[]){ tool, ran ?: rewrite->input, "--pa", "-p",
						    AGGREGATED, "-o", FDATA, NULL });
	if (rewrite->is_other_build)
		command_add_all(&command, (const char *[]){ "-w", YAML, NULL });
	return workspace_run(job->workspace, &command);
}

static int run_bolt(const struct rewrite *rewrite)
{
	AUTO_COMMAND struct command command = { 0 };

	command_add_all(&command,
			(const char *[]){ rewrite->tool, rewrite->input, "-o", OPTIMIZED, NULL });
	command_add(&command, "-data=%s", rewrite->is_other_build ? YAML : FDATA);
	if (rewrite->is_other_build)
		command_add(&command, "--infer-stale-profile");
	command_add_all(&command, bolt_layout_options(rewrite->has_relocations));
	command_add(&command, "-dyno-stats");
	if (subject_code_size(rewrite->binary) < HUGE_PAGE_SIZE)
		command_add(&command, "--no-huge-pages");
	if (rewrite->keeps_dwarf)
		command_add(&command, "--update-debug-sections");
	if (rewrite->skipped)
		command_add(&command, "--skip-funcs=%s", rewrite->skipped);
	return workspace_run(rewrite->job->workspace, &command);
}

/* Runs BOLT again without a function that it cannot move, or without the debug information. */
static int run_bolt_until_it_works(struct rewrite *rewrite)
{
	for (int skipped = 0;;) {
		AUTO_FREE char *function = NULL;
		int r = run_bolt(rewrite);

		if (r != -ECHILD)
			return r;

		function = bolt_log_function_to_skip(rewrite->job->workspace->log);
		if (function && skipped++ < MAX_SKIPPED_FUNCTIONS) {
			log_warning("BOLT cannot move %s, so that stays as it is", function);
			text_extend(&rewrite->skipped, ",", TAKE(function));
		} else if (rewrite->keeps_dwarf) {
			log_warning("%s; trying without the debug information", error_text(r));
			rewrite->keeps_dwarf = false;
		} else {
			return r;
		}
	}
}

/* Gives BOLT a copy of its input if that needs mending, or else does without the DWARF. */
static int prepare_dwarf(struct rewrite *rewrite)
{
	const struct workspace *workspace = rewrite->job->workspace;
	AUTO_FREE char *copy = xasprintf(COPY_PREFIX "%s", base_name(rewrite->binary->binary.path));
	int r = file_tables_mend(workspace->directory, rewrite->input, copy);

	if (r == -ENOTSUP)
		log_warning("%s will have no debug information: %s", rewrite->job->output->path,
			    error_text(r));
	else if (r < 0)
		return r;
	if (r == FILE_TABLES_ABSENT && rewrite->binary->files.code->debuglink)
		log_info("%s will have no debug information, as %s has it in another file",
			 rewrite->job->output->path, rewrite->binary->path);

	rewrite->keeps_dwarf = r == FILE_TABLES_SOUND || r == FILE_TABLES_MENDED;
	if (r == FILE_TABLES_MENDED)
		replace_text(&rewrite->input, copy);
	return 0;
}

/* BOLT numbers the local functions of one name, and compilers add suffixes that vary by build. */
static struct digest digest_of_stem(const char *name)
{
	struct digest digest = { 0 };

	digest_bytes(&digest, name, strcspn(name, "./ "));
	return digest;
}

/*
 * Gives the share of the profile that lies in functions which the binary still has. A line of the
 * profile is "1 FUNCTION OFFSET ... COUNT" for a branch in a function that has a symbol.
 */
static double share_in_known_functions(const struct rewrite *rewrite)
{
	const struct binary_files *files = &rewrite->binary->files;
	AUTO_FUNCTIONS struct functions functions = functions_list(files->code, files->debug);
	AUTO_DICT struct dict stems = DICT_OF(struct { struct digest key; });
	AUTO_FREE char *path = workspace_path(rewrite->job->workspace, FDATA), *line = NULL;
	AUTO_FCLOSE FILE *profile = fopen(path, "re");
	double all = 0, known = 0;
	size_t room = 0;

	for (size_t i = 0; i < functions.count; i++) {
		struct digest stem = digest_of_stem(functions.items[i].name);

		dict_add(&stems, &stem);
	}
	while (profile && getline(&line, &room, profile) > 0) {
		const char *name = startswith(line, "1 ");
		struct digest stem;
		double count;

		if (!name || strstr(name, "@PLT ") == name + strcspn(name, "@ "))
			continue;
		stem = digest_of_stem(name);
		count = strtod(strrchr(line, ' '), NULL);
		all += count;
		known += dict_find(&stems, &stem) == NO_ROW ? 0 : count;
	}
	return all > 0 ? known / all : 0;
}

static int check_fit(const struct rewrite *rewrite, double known)
{
	if (known >= NEEDED_FIT)
		return 0;
	return fail(-ESTALE,
		    "%s seems to be no build of the same program as %s: only %.0f%% of the profile "
		    "lies in functions that both have",
		    rewrite->job->request.subject->path, rewrite->binary->path, 100 * known);
}

static void log_fit(const struct rewrite *rewrite, double known)
{
	struct bolt_staleness stale = bolt_log_staleness(rewrite->job->workspace->log);
	double inferred = known * stale.changed * (1 - stale.matched);

	log_info("%.1f%% of the profile matched the blocks of %s; %.1f%% lies in functions that "
		 "changed, and %.1f%% in ones that are gone",
		 100 * (known - inferred), rewrite->binary->path, 100 * known * stale.changed,
		 100 * (1 - known));
}

/* Sums the lines "B FROM TO COUNT MISPREDICTED" of the branches that lie in the binary. */
static double count_taken_branches(const struct workspace *workspace)
{
	AUTO_FREE char *path = workspace_path(workspace, AGGREGATED), *line = NULL;
	AUTO_FCLOSE FILE *profile = fopen(path, "re");
	double count = 0;
	size_t room = 0;

	while (profile && getline(&line, &room, profile) > 0) {
		if (!startswith(line, "B ") || startswith(line, "B X:"))
			continue;
		*strrchr(line, ' ') = '\0';
		count += strtod(strrchr(line, ' ') ?: "", NULL);
	}
	return count;
}

static void print_gain(const struct rewrite *rewrite)
{
	const struct workspace *workspace = rewrite->job->workspace;
	AUTO_FREE char *path = text_printable(rewrite->job->output->path);
	uint64_t before, after;
	bool is_known = bolt_log_taken_branches(workspace->log, &before, &after);
	double all = fmax(count_taken_branches(workspace), (double)before);

	progress_stop();
	if (is_known && !rewrite->is_other_build && (double)before < (1 - NOTABLE_SHARE) * all)
		log_warning(
			"about %.0f%% of the taken branches are in functions that BOLT could not "
			"rewrite; it may help to build with -fno-reorder-blocks-and-partition "
			"for gcc, and with -fno-pie -no-pie for computed gotos",
			100 * (1 - (double)before / all));

	if (!is_known)
		printf("Wrote %s. BOLT gave no estimate of the gain.\n", path);
	else if (after >= before)
		printf("Wrote %s. BOLT expects no fewer taken branches.\n", path);
	else
		printf("Wrote %s. BOLT expects %.1f%% fewer taken branches.\n", path,
		       100 * (double)(before - after) / all);
}

/* The output may be read and run by whoever could the input, but is never set-user-ID. */
static int deliver(const struct rewrite *rewrite)
{
	struct output *output = rewrite->job->output;
	AUTO_FREE char *path = workspace_path(rewrite->job->workspace, OPTIMIZED);
	struct stat status;
	int r;

	r = debug_links_disable(path);
	if (r < 0)
		return r;
	r = workspace_deliver(rewrite->job->workspace, OPTIMIZED, output);
	if (r < 0 || !output->is_file)
		return r;
	if (fstat(rewrite->binary->files.code->fd, &status) < 0 ||
	    fchmod(fileno(output->stream), status.st_mode & ACCESSPERMS) < 0)
		log_warning("cannot make %s executable: %s", output->path, strerror(errno));
	return 0;
}

static int prepare(struct rewrite *rewrite)
{
	const struct toolchain_job *job = rewrite->job;
	int r;

	r = find_llvm_tool("llvm-bolt", 0, PACKAGE, &rewrite->tool);
	if (r < 0)
		return r;
	r = job_export(job, &bolt_optimizer, AGGREGATED);
	if (r < 0)
		return r;
	r = job_unstrip(job, rewrite->binary, "unstripped", &rewrite->input);
	if (r < 0)
		return r;
	r = convert_profile(rewrite);
	if (r < 0)
		return r;
	return prepare_dwarf(rewrite);
}

int bolt_optimize(const struct toolchain_job *job, const struct subject *binary)
{
	const struct subject *ran = job->request.subject;
	enum resemblance resemblance = resemblance_of(binary, &ran->binary);
	__attribute__((cleanup(rewrite_clear))) struct rewrite rewrite = {
		job,
		binary,
		.has_relocations = support_of(binary) == BOLT_FULL,
		.is_other_build =
			ran != binary && resemblance != BINARY_SAME && resemblance != BINARY_BOLTED,
	};
	double known;
	int r;

	r = prepare(&rewrite);
	if (r < 0)
		return r;
	known = rewrite.is_other_build ? share_in_known_functions(&rewrite) : 1;
	r = check_fit(&rewrite, known);
	if (r < 0)
		return r;
	r = run_bolt_until_it_works(&rewrite);
	if (r < 0)
		return r;
	r = deliver(&rewrite);
	if (r < 0)
		return r;

	if (rewrite.is_other_build)
		log_fit(&rewrite, known);
	if (!rewrite.has_relocations)
		log_info("functions kept their places; to have them reordered too, link with "
			 "-Wl,--emit-relocs");
	print_gain(&rewrite);
	return 0;
}
