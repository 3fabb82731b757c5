/* SPDX-License-Identifier: BSD-2-Clause */

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output/profile_file.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/store/store.h"

static const struct usage usage = {
	.command = "brprof merge",
	.synopsis = "-o FILE [FILTER...] FILE...",
	.about = "Joins profiles, or daemons' histories, into one profile. A sample that several\n"
		 "of them hold counts once.",
	.examples = "  brprof merge -o all.brprof web1.brprof web2.brprof\n"
		    "  sudo brprof merge -o web1.brprof --since 24h /var/lib/brprof/history.db\n",
	.reads_files = true,
};

static int add_file(struct join *join, const char *path, const struct filter *filter)
{
	CLEANUP(store_close) struct store *store = NULL;
	int r;

	progress_stage(0, "reading %s", path);
	r = store_open_file(path, &store);
	if (r < 0)
		return r;

	r = join_add(join, store, filter);
	if (r < 0)
		return r;

	warn_of_damage(store, path);
	return 0;
}

static int join_files(char **inputs, const struct filter *filter, struct joined *joined,
		      struct output *output)
{
	AUTO_CLOSE int fd = -1;
	CLEANUP(store_close) struct store *store = NULL;
	CLEANUP(join_free) struct join *join = NULL;
	int r;

	r = store_open_scratch(&store, &fd);
	if (r < 0)
		return r;

	join = join_new(store);
	for (; *inputs; inputs++) {
		r = add_file(join, *inputs, filter);
		if (r < 0)
			return r;
	}
	r = join_finish(join, joined);
	if (r < 0)
		return r;

	r = copy_whole_file(fd, fileno(output->stream));
	return r < 0 ? fail(r, "cannot write %s: %s", output->path, strerror(-r)) : 0;
}

/* Checks all names first, so that a mistyped one does not fail only after a long merge. */
static int check_readable(char **inputs)
{
	for (; *inputs; inputs++)
		if (faccessat(AT_FDCWD, *inputs, R_OK, AT_EACCESS) < 0)
			return fail_errno("cannot read %s", *inputs);
	return 0;
}

static void log_result(const struct joined *joined, const char *path)
{
	if (joined->repeated)
		log_info("%s window%s in more than one file, and counted once",
			 GROUPED(joined->repeated), joined->repeated == 1 ? " was" : "s were");
	log_line(joined->samples ? LOG_INFO : LOG_WARNING,
		 "wrote %s samples with %s branches to %s", GROUPED(joined->samples),
		 GROUPED(joined->branches), path);
	if (joined->captured)
		log_info("%s of those samples belong to captures, which are read with --capture",
			 GROUPED(joined->captured));
}

static int merge(const char *path, char **inputs, const struct filter *filter)
{
	AUTO_OUTPUT struct output output = { 0 };
	struct joined joined;
	int r;

	progress_start(PROGRESS_OWN_LINE);
	r = check_readable(inputs);
	if (r < 0)
		return r;

	r = profile_file_open(&output, path);
	if (r < 0)
		return r;

	r = join_files(inputs, filter, &joined, &output);
	if (r < 0)
		return r;

	r = profile_file_commit(&output, inputs);
	if (r < 0)
		return r;

	log_result(&joined, output.path);
	return 0;
}

int command_merge(int argc, char **argv)
{
	char path[OPTION_TEXT_SIZE];
	struct filter filter = { 0 };
	const struct option_group groups[] = {
		{ .specs = profile_file_options, .settings = path },
		{ .specs = filter_options, .settings = &filter },
		{ 0 },
	};
	bool is_an_input = false;
	int first;

	options_reset(groups);
	first = options_parse(&usage, groups, argc, argv);
	if (first == argc)
		usage_error(&usage, "give the files to merge");

	/* The output may be an input, as it is replaced only at the end. */
	for (int i = first; i < argc; i++)
		is_an_input |= same_file_at(path, argv[i]);
	if (is_an_input && (filter_picks_processes(&filter) || filter.since || filter.until ||
			    filter.mode || filter.capture))
		usage_error(
			&usage,
			"the output is also an input, and would lose what the filter leaves out");

	return merge(path, argv + first, &filter);
}
