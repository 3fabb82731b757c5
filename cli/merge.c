/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof merge */
#include "cli/commands.h"
#include "cli/profile_file.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/store/store.h"

static const struct usage usage = {
	.command = "brprof merge",
	.synopsis = "-o FILE [FILTER...] FILE...",
	.about = "Joins profiles, or daemons' histories, into one profile. A window that several\n"
		 "of them hold counts once.",
	.examples = "  brprof merge -o all.brprof web1.brprof web2.brprof\n"
		    "  sudo brprof merge -o web1.brprof --since 24h /var/lib/brprof/history.db\n",
	.reads_files = true,
};

static int join_file(struct store *into, const char *path, const struct filter *filter,
		     struct joined *joined)
{
	CLEANUP(store_close) struct store *store = NULL;

	progress_stage(0, "reading %s", path);
	return store_open_file(path, &store) ?: store_join(into, store, filter, joined);
}

static int merge(const char *path, char **inputs, const struct filter *filter)
{
	CLEANUP(store_close) struct store *store = NULL;
	AUTO_BUFFER struct buffer image = { 0 };
	AUTO_OUTPUT struct output output = { 0 };
	struct joined joined = { 0 };
	int r;

	progress_start(PROGRESS_OWN_LINE);
	r = profile_file_open(&output, path) ?: store_open_memory(&store);
	for (; r >= 0 && *inputs; inputs++)
		r = join_file(store, *inputs, filter, &joined);
	if (r < 0)
		return r;

	store_serialize(store, &image);
	fwrite(image.data, 1, image.size, output.stream);
	r = output_commit(&output);
	if (r < 0)
		return r;

	if (joined.repeated)
		log_info("%s window%s in more than one file, and counted once",
			 GROUPED(joined.repeated), joined.repeated == 1 ? " was" : "s were");
	log_line(joined.samples ? LOG_INFO : LOG_WARNING, "wrote %s samples with %s branches to %s",
		 GROUPED(joined.samples), GROUPED(joined.branches), output.path);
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
	int first, r;

	options_reset(groups);
	first = options_parse(&usage, groups, argc, argv);
	if (first == argc)
		usage_error(&usage, "give the files to merge");

	/* Adding to a file loses nothing, as it is replaced only at the end. */
	for (int i = first; i < argc; i++)
		is_an_input |= same_file_at(path, argv[i]);
	if (is_an_input && (filter_picks_processes(&filter) || filter.since || filter.until ||
			    filter.mode || filter.capture))
		usage_error(
			&usage,
			"the output is also an input, and would lose what the filter leaves out");

	r = merge(path, argv + first, &filter);
	return r < 0 ? log_failure(r) : EXIT_SUCCESS;
}
