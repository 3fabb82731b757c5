/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/diff.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "lib/analysis/code_index.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"

#define RANGE_MARK ".."
#define OVERLAP_TO_MENTION (100 * MILLISECOND) /* adjacent windows overlap by less */
#define SHARED_WINDOWS_ONLY                                                                        \
	"the range %s has samples only in windows that reach into the other range; widen it"

/* Nanoseconds since 1970; 0 is an open end. */
struct time_range {
	const char *text; /* NULL if none was given */
	uint64_t since;
	uint64_t until;
};

struct settings {
	struct time_range ranges[SIDE_COUNT];
	uint64_t limit;
	bool json;
	double fail_above; /* negative if it was not given */
};

static int parse_range(const char *text, void *field)
{
	const char *mark = strstr(text, RANGE_MARK);
	struct time_range range = { .text = text };
	AUTO_FREE char *since = NULL;
	int r;

	if (!mark || streq(text, RANGE_MARK))
		return fail(-EINVAL, "'%s' is not a range of time such as 2h..1h or 1h..", text);

	since = must(strndup(text, mark - text));
	mark += strlen(RANGE_MARK);
	r = *since ? parse_time(since, &range.since) : 0;
	if (r < 0)
		return r;
	r = *mark ? parse_time(mark, &range.until) : 0;
	if (r < 0)
		return r;
	if (range.until && range.since >= range.until)
		return fail(-EINVAL, "'%s' does not end later than it begins", text);

	*(struct time_range *)field = range;
	return 0;
}

static int parse_points(const char *text, void *field)
{
	char *end;
	double points = strtod(text, &end);

	if (end == text || (*end && !streq(end, "%")) || !(points >= 0 && points <= 100))
		return fail(-EINVAL, "'%s' is not a number of points from 0 to 100", text);
	*(double *)field = points;
	return 0;
}

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "before", "T..T", "the first range of time; either end may be left open", OPTION_CUSTOM,
	  AT(ranges[BEFORE]), .parse = parse_range },
	{ "after", "T..T", "the second range of time", OPTION_CUSTOM, AT(ranges[AFTER]),
	  .parse = parse_range },
	{ "fail-above", "POINTS", "exit with 1 if anything is worse by more percentage points",
	  OPTION_CUSTOM, AT(fail_above), .parse = parse_points },
	{ "json", NULL, "print JSON, with every change", OPTION_FLAG, .offset = AT(json) },
	{ "limit", "N", "rows of each table", OPTION_NUMBER, AT(limit), "20", 1, UINT32_MAX,
	  .letter = 'n' },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof diff",
	.synopsis = "(BEFORE AFTER | --before T..T --after T..T) "
		    "[-i FILE | --socket PATH | --fleet URL] [FILTER...]",
	.about = "Compares two profile files, or two ranges of a history or a fleet: which "
		 "branches\n"
		 "changed direction or became unpredictable, which functions grew, and which\n"
		 "branches are new. It shows only what sampling noise cannot explain.",
	.examples = "  brprof diff old.brprof new.brprof\n"
		    "  brprof diff --fail-above 5 --symbols builds/ main.brprof change.brprof\n"
		    "  brprof diff --unit nginx --before 25h..24h --after 1h..\n",
	.reads_files = true,
};

static int load_side(const struct input *common, const char *file, const struct time_range *range,
		     struct selection *selection)
{
	struct input input = *common;
	struct filter *filter = &input.filter;
	int r;

	if (file)
		fill_text(input.file, sizeof(input.file), file);
	filter->since = max(filter->since, range->since);
	if (range->until)
		filter->until = min(filter->until ?: UINT64_MAX, range->until);
	input.lines = true;
	filter->detail = (struct detail){ STACKS_INNERMOST, STEPS_FLAT, .by_program = true,
					  .without_threads = true };
	input.may_be_empty = range->text;

	r = input_load(&input, selection);
	if (r < 0 || profile_totals(selection->sum).count[COUNT_SAMPLES])
		return r;
	if (!range->text)
		return fail(-ENODATA, "%s has no samples to compare", file);
	return fail(-ENODATA, "the range %s has no samples to compare%s", range->text,
		    filter_picks_processes(filter) ? " that match the filters" : "");
}

static bool windows_overlap(const struct window *a, const struct window *b)
{
	return min(a->end, b->end) > max(a->start, b->start) + OVERLAP_TO_MENTION;
}

static bool range_precedes(const struct time_range *early, const struct time_range *late)
{
	return early->until && early->until <= late->since + OVERLAP_TO_MENTION;
}

/*
 * A window that reaches into both ranges has samples of each, which cannot be told apart. If the
 * ranges themselves do not overlap, both sides are read again without such windows.
 */
static int leave_out_shared_windows(const struct input *input, const struct time_range *given,
				    struct selection **selections)
{
	struct time_range ranges[SIDE_COUNT] = { given[BEFORE], given[AFTER] };
	enum side early = range_precedes(&given[BEFORE], &given[AFTER]) ? BEFORE : AFTER;
	enum side late = early == BEFORE ? AFTER : BEFORE;
	int r;

	if (!windows_overlap(&selections[early]->sum->window, &selections[late]->sum->window))
		return 0;
	if (!range_precedes(&given[early], &given[late])) {
		log_warning("the ranges share windows of the history, which makes changes look "
			    "smaller");
		return 0;
	}

	ranges[early].until = selections[late]->sum->window.start;
	ranges[late].since = selections[early]->sum->window.end;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		selection_clear(selections[side]);
		r = load_side(input, NULL, &ranges[side], selections[side]);
		if (r == -ENODATA)
			return fail(r, SHARED_WINDOWS_ONLY, given[side].text);
		if (r < 0)
			return r;
	}

	/* The later side still overlaps: the daemon's open window grew between the two reads. */
	if (selections[late]->sum->window.start + OVERLAP_TO_MENTION < given[early].until)
		return fail(-ENODATA, SHARED_WINDOWS_ONLY, given[late].text);

	log_info("%.1f s of the history are left out, as their windows reach into both ranges",
		 (double)(ranges[late].since - ranges[early].until) / SECOND);
	return 0;
}

/* Fails if --fail-above has too little to judge by, so that it cannot pass for lack of data. */
static int check_evidence(const struct diff *diff, const char *const *labels)
{
	struct counters totals[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		totals[side] = profile_totals(diff->profiles[side]);
		if (diff->samples_taken[side] < THIN_BELOW)
			return fail(-ENODATA, "--fail-above needs %d samples a side, and %s has %s",
				    THIN_BELOW, labels[side], GROUPED(diff->samples_taken[side]));
	}
	if (!totals[BEFORE].count[COUNT_BRANCHES] != !totals[AFTER].count[COUNT_BRANCHES])
		return fail(-ENODATA, "--fail-above cannot judge, as only %s has branches",
			    labels[totals[BEFORE].count[COUNT_BRANCHES] ? BEFORE : AFTER]);
	if (!diff->comparisons)
		return fail(-ENODATA, "--fail-above cannot judge, as nothing could be compared");
	return 0;
}

static int check_limit(const struct diff *diff, double allowed)
{
	const struct change *worst = NULL;
	AUTO_FREE char *name = NULL;

	for (size_t i = 0; i < diff->count && allowed >= 0; i++)
		if (change_harm(&diff->changes[i]) > (worst ? change_harm(worst) : allowed))
			worst = &diff->changes[i];
	if (!worst)
		return EXIT_SUCCESS;

	name = change_name(worst);
	log_error("%s changed by %.1f points, and --fail-above allows %g", name, change_harm(worst),
		  allowed);
	return EXIT_FAILURE;
}

static int load_sides(const struct settings *settings, const struct input *input, char **files,
		      struct selection **selections)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		int r = load_side(input, *files ? files[side] : NULL, &settings->ranges[side],
				  selections[side]);

		if (r < 0)
			return r;
	}
	return *files ? 0 : leave_out_shared_windows(input, settings->ranges, selections);
}

static int run(const struct settings *settings, const struct input *input, char **files)
{
	AUTO_SELECTION struct selection before = { 0 }, after = { 0 };
	struct selection *selections[] = { &before, &after };
	struct diff_settings output = { .limit = settings->limit };
	AUTO_DIFF struct diff diff = { 0 };
	int r;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		output.labels[side] = *files ? files[side] : settings->ranges[side].text;
	progress_start(PROGRESS_OWN_LINE);
	r = load_sides(settings, input, files, selections);
	if (r < 0)
		return r;
	progress_stage(0, "comparing");
	r = diff_profiles(&before, &after, &diff);
	progress_stop();
	if (r < 0)
		return r;

	(settings->json ? diff_print_json : diff_print)(&diff, &output, stdout);
	fflush(stdout);
	r = settings->fail_above < 0 ? 0 : check_evidence(&diff, output.labels);
	return r < 0 ? r : check_limit(&diff, settings->fail_above);
}

int command_diff(int argc, char **argv)
{
	struct settings settings = { .fail_above = -1 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		INPUT_GROUPS(&input),
		{ 0 },
	};
	int first, files;

	options_reset(groups);
	first = options_parse(&usage, groups, argc, argv);
	files = argc - first;
	if (files ? files != SIDE_COUNT
		  : !settings.ranges[BEFORE].text || !settings.ranges[AFTER].text)
		usage_error(&usage, "give two profile files, or --before and --after");
	if (files && (!*argv[first] || !*argv[first + 1]))
		usage_error(&usage, "the name of a profile file is empty");
	if (files && (*input.file || *input.socket || *input.fleet.url.base))
		usage_error(&usage, "two files, -i, --socket and --fleet exclude each other");
	input_check(&usage, &input);
	return run(&settings, &input, argv + first);
}
