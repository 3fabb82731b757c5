/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/diff.h"

#include <float.h>

#include "cli/commands.h"
#include "cli/diff_side.h"
#include "cli/output/profile_file.h"
#include "lib/analysis/code_index.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/report/terminal.h"

#define MOST_WORK 1e18
#define OVERLAP_TO_MENTION (100 * MILLISECOND) /* adjacent windows overlap by less */
#define SHARED_WINDOWS_ONLY                                                                        \
	"the range %s has samples only in windows that reach into the other range; widen it"

struct settings {
	struct side_choice sides[SIDE_COUNT];
	struct time_scale scale; /* PER_NOTHING if it was not given */
	uint64_t limit;
	bool json;
	double fail_above; /* these two are negative if they were not given */
	double fail_slower;
};

/* Gives a negative number unless the text is one from 0 to `highest`, with or without a %. */
static double read_percentage(const char *text, double highest)
{
	char *end;
	double number = strtod(text, &end);

	return end != text && (!*end || streq(end, "%")) && number <= highest ? number : -1;
}

static int parse_points(const char *text, void *field)
{
	*(double *)field = read_percentage(text, 100);
	if (*(double *)field < 0)
		return fail(-EINVAL, "'%s' is not a number of points from 0 to 100", text);
	return 0;
}

static int parse_percent(const char *text, void *field)
{
	*(double *)field = read_percentage(text, DBL_MAX);
	return *(double *)field < 0 ? fail(-EINVAL, "'%s' is not a percentage", text) : 0;
}

static bool is_amount(double work)
{
	return work >= 1 / MOST_WORK && work <= MOST_WORK;
}

static int parse_scale(const char *text, void *field)
{
	struct time_scale *scale = field;
	char *end;

	if (streq(text, "run") || streq(text, "second")) {
		scale->basis = streq(text, "run") ? PER_RUN : PER_SECOND;
		return 0;
	}

	scale->basis = PER_WORK;
	scale->work[BEFORE] = strtod(text, &end);
	scale->work[AFTER] = *end == ':' ? strtod(end + 1, &end) : 0;
	if (*end || !is_amount(scale->work[BEFORE]) || !is_amount(scale->work[AFTER]))
		return fail(
			-EINVAL,
			"'%s' is not run, second, or the sides' amounts of work such as 900:100",
			text);
	return 0;
}

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "before", "T..T|KEY=VALUE",
	  "the first side's range of time, or a filter of its own such as host=web1; repeatable",
	  OPTION_CUSTOM, AT(sides[BEFORE]), .parse = side_choice_parse },
	{ "after", "T..T|KEY=VALUE", "the same for the second side", OPTION_CUSTOM,
	  AT(sides[AFTER]), .parse = side_choice_parse },
	{ "per", "run|second|N:M",
	  "compare the CPU time of whole runs, of each second, or of N and M units of work",
	  OPTION_CUSTOM, AT(scale), .parse = parse_scale },
	{ "fail-above", "POINTS",
	  "exit with 1 if a share or a rate is worse by more percentage points", OPTION_CUSTOM,
	  AT(fail_above), .parse = parse_points },
	{ "fail-slower", "PERCENT",
	  "exit with 1 if CPU time, in all or in a function, rose by more of the earlier total",
	  OPTION_CUSTOM, AT(fail_slower), .parse = parse_percent },
	{ "json", NULL, "print JSON, with every change", OPTION_FLAG, .offset = AT(json) },
	{ "limit", "N", "rows of each table", OPTION_NUMBER, AT(limit), "20", 1, UINT32_MAX,
	  .letter = 'n' },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof diff",
	.synopsis = "(BEFORE AFTER | --before SIDE --after SIDE) "
		    "[-i FILE | --socket PATH | --fleet URL] [FILTER...]",
	.about = "Compares two profile files, or two parts of a history or a fleet: which\n"
		 "functions take more CPU time, and which branches changed direction, became\n"
		 "unpredictable or are new. It shows only what sampling noise cannot explain.",
	.examples = "  brprof diff old.brprof new.brprof\n"
		    "  brprof diff --fail-above 5 --fail-slower 20 main.brprof change.brprof\n"
		    "  brprof diff --unit nginx --before 25h..24h --after 1h..\n"
		    "  brprof diff --fleet URL --since 1h --before label=track=stable --after "
		    "label=track=canary\n",
	.reads_files = true,
};

/* `range` is the side's own, or a part of it. */
static int load_side(const struct input *common, const struct side_choice *choice,
		     const struct time_range *range, struct selection *selection)
{
	struct input input = *common;
	struct filter *filter = &input.filter;
	AUTO_FREE char *label = side_choice_label(choice);
	int r;

	r = side_choice_apply(choice, &input);
	if (r < 0)
		return r;
	filter->since = max(filter->since, range->since);
	if (range->until)
		filter->until = min(filter->until ?: UINT64_MAX, range->until);
	input.lines = true;
	filter->detail = (struct detail){ STACKS_INNERMOST, STEPS_FLAT, .by_program = true,
					  .without_threads = true, .traces = true };
	input.may_be_empty = range->text;

	r = input_load(&input, selection);
	if (r < 0 || profile_totals(selection->sum).count[COUNT_SAMPLES])
		return r;
	if (!range->text)
		return fail(-ENODATA, "%s has no samples to compare", label);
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
static int leave_out_shared_windows(const struct input *input, const struct side_choice *sides,
				    struct selection **selections)
{
	const struct time_range given[SIDE_COUNT] = { sides[BEFORE].range, sides[AFTER].range };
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
		r = load_side(input, &sides[side], &ranges[side], selections[side]);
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

/* A check must not pass for lack of data. */
static int check_samples(const struct diff *diff, const char *option, const char *const *labels)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (diff->samples_taken[side] < THIN_BELOW)
			return fail(-ENODATA, "%s needs %d samples a side, and %s has %s", option,
				    THIN_BELOW, labels[side], GROUPED(diff->samples_taken[side]));
	return 0;
}

static int check_evidence(const struct diff *diff, const char *const *labels)
{
	bool before = profile_totals(diff->profiles[BEFORE]).count[COUNT_BRANCHES];
	bool after = profile_totals(diff->profiles[AFTER]).count[COUNT_BRANCHES];
	int r = check_samples(diff, "--fail-above", labels);

	if (r < 0)
		return r;
	if (before != after)
		return fail(-ENODATA, "--fail-above cannot judge, as only %s has branches",
			    labels[before ? BEFORE : AFTER]);
	if (!diff->comparisons)
		return fail(-ENODATA, "--fail-above cannot judge, as nothing could be compared");
	return 0;
}

static int check_points(const struct diff *diff, double allowed, const char *const *labels)
{
	static const char *const figures[CHANGE_KIND_COUNT] = {
		[CHANGE_DIRECTION] = "the share taken",
		[CHANGE_MISPREDICTIONS] = "the share mispredicted",
		[CHANGE_ESTIMATE] = "the estimated share mispredicted",
	};
	const struct change *worst = NULL;
	AUTO_FREE char *name = NULL;
	int r = check_evidence(diff, labels);

	if (r < 0)
		return r;
	for (size_t i = 0; i < diff->count; i++)
		if (change_harm(&diff->changes[i]) > (worst ? change_harm(worst) : allowed))
			worst = &diff->changes[i];
	if (!worst)
		return 0;

	name = change_name(worst);
	return fail(-ERANGE, "%s of %s changed by %.1f points, and --fail-above allows %g",
		    figures[worst->kind] ?: "the share", name, change_harm(worst), allowed);
}

/* Only the part of a rise that cannot be noise counts against the limit. */
static int check_time(const struct diff *diff, double allowed, const char *const *labels)
{
	const struct cpu_time *time = &diff->time;
	const struct time_change *worst = time->whole.listed ? &time->whole : NULL;
	AUTO_FREE char *name = NULL;
	int r = check_samples(diff, "--fail-slower", labels);

	if (r < 0)
		return r;
	if (time->why_not)
		return fail(-ENODATA, "--fail-slower cannot judge. %s", time->why_not);
	for (size_t i = 0; i < time->count; i++)
		if (time->functions[i].listed && !depends_on_host(&time->functions[i].location) &&
		    (!worst || time->functions[i].sure > worst->sure))
			worst = &time->functions[i];
	if (!worst || percent_of_time(time, worst->sure) <= allowed)
		return 0;

	name = time_change_name(worst);
	return fail(
		-ERANGE,
		"the CPU time of %s rose by %.0f%% of the earlier total, at least %.1f%% beyond "
		"noise, and --fail-slower allows %g%%",
		name, percent_of_time(time, worst->times[AFTER] - worst->times[BEFORE]),
		percent_of_time(time, worst->sure), allowed);
}

static int load_sides(const struct settings *settings, const struct input *input,
		      struct selection **selections)
{
	const struct side_choice *sides = settings->sides;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		int r = load_side(input, &sides[side], &sides[side].range, selections[side]);

		if (r < 0)
			return r;
	}
	if (sides[BEFORE].file || !side_choices_filter_alike(&sides[BEFORE], &sides[AFTER]))
		return 0;
	return leave_out_shared_windows(input, sides, selections);
}

/*
 * A duration is that of the machines' windows, however many of the chosen processes ran in them.
 * So the time per second of other processes says nothing, unless the user knows their load.
 */
static enum time_basis usual_basis(const struct side_choice *sides)
{
	if (sides[BEFORE].file && !sides[BEFORE].range.text && !sides[AFTER].range.text)
		return PER_RUN;
	return side_choices_pick_alike(&sides[BEFORE], &sides[AFTER]) ? PER_SECOND : PER_NOTHING;
}

static int run(const struct settings *settings, const struct input *input)
{
	AUTO_SELECTION struct selection before = { 0 }, after = { 0 };
	struct selection *selections[] = { &before, &after };
	AUTO_FREE char *before_label = side_choice_label(&settings->sides[BEFORE]);
	AUTO_FREE char *after_label = side_choice_label(&settings->sides[AFTER]);
	struct diff_settings output = { .labels = { before_label, after_label },
					.limit = settings->limit };
	AUTO_DIFF struct diff diff = { 0 };
	int r;

	progress_start(PROGRESS_OWN_LINE);
	r = load_sides(settings, input, selections);
	if (r < 0)
		return r;
	progress_stage(0, "comparing");
	r = diff_profiles(selections, &settings->scale, &diff);
	progress_stop();
	if (r < 0)
		return r;

	(settings->json ? diff_print_json : diff_print)(&diff, &output, stdout);
	fflush(stdout);
	r = settings->fail_above < 0 ? 0 : check_points(&diff, settings->fail_above, output.labels);
	if (r < 0)
		return r;
	return settings->fail_slower < 0 ? 0
					 : check_time(&diff, settings->fail_slower, output.labels);
}

static void check_side(const struct side_choice *choice, const struct input *common)
{
	struct input input = *common;
	int r = side_choice_apply(choice, &input);

	if (r < 0)
		usage_error(&usage, "%s", error_text(r));
	if (!choice->file && !choice->range.text && !choice->filter_count)
		usage_error(&usage, "give two profile files, or --before and --after");
	if (choice->file && !*choice->file)
		usage_error(&usage, "the name of a profile file is empty");
	input_check(&usage, &input);
}

static const char *const last_recordings[SIDE_COUNT] = { DEFAULT_PROFILE ".old", DEFAULT_PROFILE };

/* A check must name its sides: a stale file must not pass for one that a script failed to give. */
static bool wants_last_recordings(const struct settings *settings, const struct input *input)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (settings->sides[side].range.text || settings->sides[side].filter_count ||
		    !is_own_file(last_recordings[side]))
			return false;
	return !input_is_named(input) && settings->fail_above < 0 && settings->fail_slower < 0;
}

int command_diff(int argc, char **argv)
{
	struct settings settings = { .fail_above = -1, .fail_slower = -1 };
	struct input input = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		{ .specs = width_options, .settings = &forced_width },
		INPUT_GROUPS(&input),
		{ 0 },
	};
	const char *const *words;
	int first, files;

	options_reset(groups);
	first = options_parse(&usage, groups, argc, argv);
	words = (const char *const *)argv + first;
	files = argc - first;
	if (!files && wants_last_recordings(&settings, &input)) {
		words = last_recordings;
		files = SIDE_COUNT;
	}
	if (files && files != SIDE_COUNT)
		usage_error(&usage, "give two profile files, or --before and --after");
	if (files && input_is_named(&input))
		usage_error(&usage, "two files, -i, --socket and --fleet exclude each other");
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		settings.sides[side].file = files ? words[side] : NULL;
		check_side(&settings.sides[side], &input);
	}
	settings.scale.basis = settings.scale.basis ?: usual_basis(settings.sides);
	return run(&settings, &input);
}
