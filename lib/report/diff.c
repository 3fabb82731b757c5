/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/diff.h"

#include "lib/analysis/names.h"
#include "lib/base/text.h"
#include "lib/json/objects.h"
#include "lib/report/columns.h"
#include "lib/report/summary.h"

/* Unmatched branches are mentioned only if they are at least this share of all. */
#define UNMATCHED_TO_MENTION 0.01

/* A branch that is mispredicted this often is called unpredictable. */
#define UNPREDICTABLE 0.10

#define HOST_REMARK "depends on the host"

static const struct kind {
	const char *name;
	const char *title;
	const char *whole; /* what the percentages are of; NULL if that is the same in each row */
} kinds[CHANGE_KIND_COUNT] = {
	[CHANGE_DIRECTION] = { "direction", "Branches that changed direction (share taken)",
			       "Runs" },
	[CHANGE_MISPREDICTIONS] = { "mispredictions",
				    "Branches whose prediction changed (share mispredicted)",
				    "Taken" },
	[CHANGE_ESTIMATE] = { "mispredictions",
			      "Branches whose prediction changed (estimated share mispredicted)",
			      "Runs" },
	[CHANGE_FUNCTION] = { "function", "Functions that grew or shrank (share of samples)" },
	[CHANGE_FREQUENCY] = { "frequency",
			       "Branches taken more or less often (share of taken branches)" },
	[CHANGE_NEW] = { "new", "New branches (share of taken branches)" },
	[CHANGE_GONE] = { "gone", "Branches that are gone (share of taken branches)" },
};

static const char *const side_names[SIDE_COUNT] = { "before", "after" };
static const char *const match_names[MATCH_COUNT] = { NULL, "code", "line", "offset", "shape" };

static const struct {
	const char *name;
	const char *title;
} bases[TIME_BASIS_COUNT] = {
	[PER_RUN] = { "run", "CPU time, of each run" },
	[PER_SECOND] = { "second", "CPU time, for each second on a machine" },
	[PER_WORK] = { "work", "CPU time, for each unit of work" },
};

/* A location that names the function, or the binary if all its unnamed code is meant. */
static struct location function_of(const struct location *location, bool pooled)
{
	struct location function = *location;

	function.symbol = pooled ? NULL : function.symbol;
	return function;
}

char *change_name(const struct change *change)
{
	struct location function = function_of(&change->location, change->pooled);

	return change->kind == CHANGE_FUNCTION ? brief_function(&function)
					       : name_location(&change->location);
}

char *time_change_name(const struct time_change *change)
{
	struct location function = function_of(&change->location, change->pooled);

	return function.place ? brief_function(&function) : xstrdup("all functions");
}

static void print_side(FILE *out, const char *title, const char *label,
		       const struct profile *profile)
{
	const struct sampling_config *config = &profile->window.sampling_config;
	struct counters totals = profile_totals(profile);
	AUTO_FREE char *rate =
		config->frequency ? xasprintf(" at %" PRIu64 " Hz", config->frequency) : NULL;
	AUTO_FREE char *depth = config->depth ? xasprintf(", depth %u", config->depth) : NULL;

	print_field(out, title, "%s: %s samples, %s %sbranches; %s%s%s", label,
		    GROUPED(totals.count[COUNT_SAMPLES]), GROUPED(totals.count[COUNT_BRANCHES]),
		    config->looks_ahead ? "looked-ahead " : "", config->source, rate ?: "",
		    depth ?: "");
}

static const char *remark_on(const struct change *change)
{
	double before = change->figures[BEFORE].value, after = change->figures[AFTER].value;
	bool even = 0.4 < after && after < 0.6, was_even = 0.4 < before && before < 0.6;

	if (depends_on_host(&change->location))
		return HOST_REMARK;
	if ((change->kind == CHANGE_MISPREDICTIONS || change->kind == CHANGE_ESTIMATE) &&
	    (before >= UNPREDICTABLE) != (after >= UNPREDICTABLE))
		return after > before ? "became unpredictable" : "became predictable";
	if (change->kind != CHANGE_DIRECTION)
		return "";
	if (change->inverted)
		return "condition inverted";
	if (even && !was_even)
		return "lost its bias";
	return !even && !was_even && (before > 0.5) != (after > 0.5) ? "flipped" : "";
}

/* A target in the branch's own function goes by its offset alone. */
static char *name_target(const struct change *change)
{
	const struct location *to = &change->to;

	if (!to->place)
		return xstrdup("");
	if (to->symbol && to->symbol == change->location.symbol)
		return xasprintf("+0x%" PRIx64, to->offset - to->symbol->offset);
	return brief_address(to);
}

static void add_row(struct columns *table, const struct change *change)
{
	const struct position *position = location_position(&change->location);
	bool is_branch = change->kind != CHANGE_FUNCTION;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		columns_take(table, xasprintf("%.1f%%", 100 * change->figures[side].value));
	columns_take(table, xasprintf("%+.1f", change_points(change)));
	columns_style(table, change->kind == CHANGE_DIRECTION ? STYLE_YELLOW
			     : change_points(change) > 0      ? STYLE_RED
							      : STYLE_GREEN);
	columns_add_count(table, change->figures[AFTER].whole);
	columns_take(table, is_branch ? brief_address(&change->location) : change_name(change));
	columns_take(table, name_line(is_branch && position ? position->frames : NULL));
	columns_take(table, name_target(change));
	columns_take(table, name_binary(&change->location));
	columns_take(table, xstrdup(remark_on(change)));
}

static void print_kind(FILE *out, const struct change *changes, size_t count, uint64_t limit)
{
	const struct kind *kind = &kinds[changes->kind];
	bool estimated = changes->kind == CHANGE_ESTIMATE;
	const struct column columns[] = {
		{ estimated ? "Est. before" : "Before" },
		{ estimated ? "Est. after" : "After" },
		{ "Points" },
		{ kind->whole ?: "", .hidden = !kind->whole, .spare = 4 },
		{ changes->kind == CHANGE_FUNCTION ? "Function" : "Branch", true, .narrowest = 20 },
		{ "Line", true, .narrowest = 14, .spare = 1, .style = STYLE_CYAN },
		{ "Target", true, .spare = 3 },
		{ "Binary", true, .spare = 5, .style = STYLE_FAINT },
		{ "Remark", true, .narrowest = 20, .spare = 2 },
	};
	struct columns table = { .columns = columns, .count = LENGTH(columns) };

	fputc('\n', out);
	print_styled(out, STYLE_BOLD, kind->title);
	fputc('\n', out);
	for (size_t i = 0; i < min(count, limit); i++)
		add_row(&table, &changes[i]);
	columns_print(&table, out);
	if (count > limit)
		fprintf(out, "  and %s more; --limit shows them\n", GROUPED(count - limit));
}

/* Writes a time in the unit that suits the whole side's, so that all rows have the same. */
static char *text_of_time(const struct cpu_time *time, double seconds, bool sign)
{
	static const char *const units[] = { "s", "ms", "us", "ns" };
	double whole = fmax(time->whole.times[BEFORE], time->whole.times[AFTER]);
	size_t unit = 0;

	for (; whole < 10 && unit + 1 < LENGTH(units); unit++) {
		whole *= 1000;
		seconds *= 1000;
	}
	return xasprintf("%s%.*f %s", sign && seconds >= 0 ? "+" : "",
			 whole < 100 ? 2 : whole < 1000, seconds, units[unit]);
}

static void add_time_row(struct columns *table, const struct cpu_time *time,
			 const struct time_change *change)
{
	double before = change->times[BEFORE], rise = change->times[AFTER] - before;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		columns_take(table, text_of_time(time, change->times[side], false));
	columns_take(table, text_of_time(time, rise, true));
	columns_style(table, !change->listed ? STYLE_PLAIN : rise > 0 ? STYLE_RED : STYLE_GREEN);
	columns_take(table,
		     before > 0 ? xasprintf("%+.0f%%", 100 * rise / before) : xstrdup("new"));
	columns_take(table, time_change_name(change));
	columns_take(table, name_binary(&change->location));
	columns_take(table, xstrdup(!change->listed                      ? "within noise"
				    : depends_on_host(&change->location) ? HOST_REMARK
									 : ""));
}

/* Gives the number of changes, of which the whole side's may be one. */
static size_t print_time(FILE *out, const struct cpu_time *time, uint64_t limit)
{
	const struct column columns[] = {
		{ time->estimated ? "Est. before" : "Before" },
		{ time->estimated ? "Est. after" : "After" },
		{ "Change" },
		{ "By" },
		{ "Function", true, .narrowest = 28 },
		{ "Binary", true, .spare = 1, .style = STYLE_FAINT },
		{ "Remark", true },
	};
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	size_t count = 0;

	fputc('\n', out);
	print_styled(out, STYLE_BOLD, bases[time->basis].title);
	fputc('\n', out);
	add_time_row(&table, time, &time->whole);
	for (size_t i = 0; i < time->count; i++)
		if (time->functions[i].listed && count++ < limit)
			add_time_row(&table, time, &time->functions[i]);
	columns_print(&table, out);
	if (count > limit)
		fprintf(out, "  and %s more; --limit shows them\n", GROUPED(count - limit));
	return count + time->whole.listed;
}

static void print_notes(const struct diff *diff, FILE *out)
{
	uint64_t branches = profile_totals(diff->profiles[AFTER]).count[COUNT_BRANCHES];
	double unmatched = fraction_of(diff->unmatched, branches).value;
	AUTO_FREE char *text = xasprintf(
		"%.0f%% of the branches are not compared: their code has no name, or was rebuilt "
		"and could not be matched. --symbols DIR with both builds' debug files helps.",
		100 * unmatched);

	for (size_t i = 0; i < diff->note_count; i++)
		print_wrapped(out, terminal_width(out), STYLE_FAINT, diff->notes[i]);
	if (unmatched >= UNMATCHED_TO_MENTION)
		print_wrapped(out, terminal_width(out), STYLE_YELLOW, text);
}

void diff_print(const struct diff *diff, const struct diff_settings *settings, FILE *out)
{
	size_t count = diff->count;

	print_side(out, "Before", settings->labels[BEFORE], diff->profiles[BEFORE]);
	print_side(out, "After", settings->labels[AFTER], diff->profiles[AFTER]);
	if (!diff->time.why_not)
		count += print_time(out, &diff->time, settings->limit);

	for (size_t first = 0, end = 0; first < diff->count; first = end) {
		while (end < diff->count && diff->changes[end].kind == diff->changes[first].kind)
			end++;
		print_kind(out, &diff->changes[first], end - first, settings->limit);
	}

	fprintf(out, "\n%s change%s beyond sampling noise, in %s comparisons.\n",
		count ? GROUPED(count) : "No", count > 1 ? "s" : "", GROUPED(diff->comparisons));
	print_notes(diff, out);
}

static json *json_of_side(const char *label, const struct profile *profile)
{
	struct counters totals = profile_totals(profile);
	json *object = json_new();

	json_set_text(object, "input", label);
	json_add_sampling_config(object, &profile->window);
	json_set(object, "totals", json_of_totals(&totals, profile->window.losses));
	return object;
}

static void add_function(json *object, const struct location *location, bool pooled)
{
	struct location function = function_of(location, pooled);
	AUTO_FREE char *name = name_function(&function);

	json_set_text(object, "function", name);
	json_set_text(object, "file", function.binary ? function.binary->path : NULL);
}

static void mark_estimated(json *object)
{
	json *keys = json_set(object, "estimated", json_new_list());

	for (enum side side = 0; side < SIDE_COUNT; side++)
		json_append(keys, json_new_text(side_names[side]));
}

static json *json_of_time_change(const struct time_change *change)
{
	json *object = json_new();

	if (change->location.place)
		add_function(object, &change->location, change->pooled);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		json_set(object, side_names[side], json_object_new_double(change->times[side]));
	json_set(object, "beyond_noise", json_object_new_double(change->sure));
	json_set(object, "changed", json_object_new_boolean(change->listed));
	return object;
}

static json *json_of_time(const struct cpu_time *time)
{
	json *object = json_of_time_change(&time->whole), *list;

	json_set_text(object, "per", bases[time->basis].name);
	if (time->estimated)
		mark_estimated(object);
	list = json_set(object, "functions", json_new_list());
	for (size_t i = 0; i < time->count; i++)
		json_append(list, json_of_time_change(&time->functions[i]));
	return object;
}

static json *json_of_change(const struct change *change)
{
	json *object = json_new();

	json_set_text(object, "kind", kinds[change->kind].name);
	add_function(object, &change->location, change->pooled);
	if (change->kind == CHANGE_ESTIMATE)
		mark_estimated(object);
	if (change->kind != CHANGE_FUNCTION) {
		json_set(object, "from", json_of_place(&change->location));
		json_set(object, "to", json_of_place(&change->to));
	}

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		json *figure = json_set(object, side_names[side], json_new());

		json_set_real(figure, "percent", 100 * change->figures[side].value);
		if (change->kind != CHANGE_ESTIMATE)
			json_set_number(figure, "count", change->figures[side].part);
		json_set_number(figure, "of", change->figures[side].whole);
	}
	json_set_real(object, "points", change_points(change));
	json_set(object, "worse", json_object_new_boolean(change_harm(change) > 0));
	json_set_text(object, "matched_by", match_names[change->match]);
	json_set_flag(object, "inverted", change->inverted);
	return object;
}

void diff_print_json(const struct diff *diff, const struct diff_settings *settings, FILE *out)
{
	AUTO_JSON json *document = json_new();
	json *list;

	json_set_number(document, "version", 1);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		json_set(document, side_names[side],
			 json_of_side(settings->labels[side], diff->profiles[side]));
	json_set_number(document, "comparisons", diff->comparisons);
	json_set_number(document, "unmatched_branches", diff->unmatched);
	if (!diff->time.why_not)
		json_set(document, "cpu_time", json_of_time(&diff->time));

	list = json_set(document, "notes", json_new_list());
	for (size_t i = 0; i < diff->note_count; i++)
		json_append(list, json_new_text(diff->notes[i]));
	list = json_set(document, "changes", json_new_list());
	for (size_t i = 0; i < diff->count; i++)
		json_append(list, json_of_change(&diff->changes[i]));
	fprintf(out, "%s\n", json_line(document));
}
