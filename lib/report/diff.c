/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/diff.h"

#include "lib/analysis/names.h"
#include "lib/base/text.h"
#include "lib/json/objects.h"
#include "lib/report/columns.h"
#include "lib/report/summary.h"

/* Unmatched branches are mentioned only if they are at least this share of all. */
#define UNMATCHED_TO_MENTION 0.01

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
	[CHANGE_FUNCTION] = { "function", "Functions that grew or shrank (share of samples)" },
	[CHANGE_FREQUENCY] = { "frequency",
			       "Branches taken more or less often (share of taken branches)" },
	[CHANGE_NEW] = { "new", "New branches (share of taken branches)" },
	[CHANGE_GONE] = { "gone", "Branches that are gone (share of taken branches)" },
};

static const char *const side_names[SIDE_COUNT] = { "before", "after" };
static const char *const match_names[MATCH_COUNT] = { NULL, "code", "line", "offset", "shape" };

char *change_name(const struct change *change)
{
	struct location whole_binary = change->location;

	if (change->kind != CHANGE_FUNCTION)
		return name_location(&change->location);
	whole_binary.symbol = NULL;
	return name_function(change->pooled ? &whole_binary : &change->location);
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
	double before = fraction_value(change->figures[BEFORE]);
	double after = fraction_value(change->figures[AFTER]);
	bool even = 0.4 < after && after < 0.6, was_even = 0.4 < before && before < 0.6;

	if (change->kind != CHANGE_DIRECTION)
		return "";
	if (change->inverted)
		return "condition inverted";
	if (even && !was_even)
		return "lost its bias";
	return !even && !was_even && (before > 0.5) != (after > 0.5) ? "flipped" : "";
}

static void add_row(struct columns *table, const struct change *change)
{
	bool harms = change_harm(change) > 0;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		columns_add_percent(table, change->figures[side].part, change->figures[side].whole);
	columns_take(table, xasprintf("%+.1f", change_points(change)));
	columns_style(table, change->kind == CHANGE_DIRECTION ? STYLE_YELLOW
			     : harms                          ? STYLE_RED
							      : STYLE_GREEN);
	columns_add_count(table, change->figures[AFTER].whole);
	columns_take(table, change_name(change));
	columns_take(table, change->to.place ? name_location(&change->to) : xstrdup(""));
	columns_take(table, name_binary(&change->location));
	columns_take(table, xstrdup(remark_on(change)));
}

static void print_kind(FILE *out, const struct change *changes, size_t count, uint64_t limit)
{
	const struct kind *kind = &kinds[changes->kind];
	const struct column columns[] = {
		{ "Before" },
		{ "After" },
		{ "Points" },
		{ kind->whole ?: "", .hidden = !kind->whole, .spare = 3 },
		{ changes->kind == CHANGE_FUNCTION ? "Function" : "Branch", true, .narrowest = 28 },
		{ "Target", true, .spare = 2 },
		{ "Binary", true, .spare = 4, .style = STYLE_FAINT },
		{ "Remark", true, .spare = 1 },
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

static void print_notes(const struct diff *diff, FILE *out)
{
	double unmatched = fraction_value((struct fraction){
		diff->unmatched, profile_totals(diff->profiles[AFTER]).count[COUNT_BRANCHES] });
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
	print_side(out, "Before", settings->labels[BEFORE], diff->profiles[BEFORE]);
	print_side(out, "After", settings->labels[AFTER], diff->profiles[AFTER]);

	for (size_t first = 0, end = 0; first < diff->count; first = end) {
		while (end < diff->count && diff->changes[end].kind == diff->changes[first].kind)
			end++;
		print_kind(out, &diff->changes[first], end - first, settings->limit);
	}

	fprintf(out, "\n%s change%s beyond sampling noise, in %s comparisons.\n",
		diff->count ? GROUPED(diff->count) : "No", diff->count > 1 ? "s" : "",
		GROUPED(diff->comparisons));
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

static json *json_of_change(const struct change *change)
{
	struct location function = change->location;
	AUTO_FREE char *name = NULL;
	json *object = json_new();

	function.symbol = change->pooled ? NULL : function.symbol;
	name = name_function(&function);
	json_set_text(object, "kind", kinds[change->kind].name);
	json_set_text(object, "function", name);
	json_set_text(object, "file", function.binary ? function.binary->path : NULL);
	if (change->kind != CHANGE_FUNCTION) {
		json_set(object, "from", json_of_place(&change->location));
		json_set(object, "to", json_of_place(&change->to));
	}

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		json *figure = json_set(object, side_names[side], json_new());

		json_set_real(figure, "percent", 100 * fraction_value(change->figures[side]));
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

	list = json_set(document, "notes", json_new_list());
	for (size_t i = 0; i < diff->note_count; i++)
		json_append(list, json_new_text(diff->notes[i]));
	list = json_set(document, "changes", json_new_list());
	for (size_t i = 0; i < diff->count; i++)
		json_append(list, json_of_change(&diff->changes[i]));
	fprintf(out, "%s\n", json_line(document));
}
