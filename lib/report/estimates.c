/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/estimates.h"

#include "lib/analysis/names.h"
#include "lib/base/text.h"
#include "lib/json/estimates.h"
#include "lib/report/summary.h"
#include "lib/report/views.h"

#include <math.h>

/* Cells hold integers, so an estimated fraction is kept in billionths. */
#define WHOLE 1000000000

static struct cell cell_of_fraction(double fraction, unsigned int marks)
{
	return (struct cell){
		.filled = true, .marks = marks, .part = llround(fraction * WHOLE), .whole = WHOLE
	};
}

static struct cell cell_of_estimate(double fraction, bool thin)
{
	return cell_of_fraction(fraction, MARK_ESTIMATED | (thin ? MARK_THIN : 0));
}

void row_set_estimate(struct row *row, const struct code_index *code_index,
		      const struct site *branch)
{
	const struct estimated_branch *estimated = code_index_estimate_at(code_index, branch);

	if (estimated)
		row->cells[FIELD_MISPREDICTION_RATE] =
			cell_of_estimate(estimated->rate, estimated->thin);
}

void row_set_function_estimate(struct row *row, const struct code_index *code_index,
			       const struct site *function)
{
	const struct estimated_function *estimated =
		code_index->estimates ? dict_get(&code_index->estimates->functions, function)
				      : NULL;

	if (estimated)
		row->cells[FIELD_MISPREDICTION_RATE] = cell_of_estimate(
			estimated->mispredictions / estimated->executions, estimated->thin);
}

static bool is_thin(const struct trip_counts *counts)
{
	return counts->entries && counts->entries < THIN_BELOW;
}

void row_set_trip_counts(struct row *row, const struct trip_counts *counts)
{
	if (counts->entries || counts->outlasts_traces)
		row->cells[FIELD_TRIP_COUNTS] = (struct cell){
			.filled = true,
			.marks = MARK_ESTIMATED | (is_thin(counts) ? MARK_THIN : 0),
			.trip_counts = counts,
		};
}

char *text_of_trip_counts(const struct trip_counts *counts)
{
	struct trip_span spans[MAX_TRIP_SPANS];
	size_t count = trip_counts_spans(counts, spans);
	const char *sign = is_thin(counts) ? "~" : "";
	char *text = NULL;

	for (const struct trip_span *span = spans; span < spans + count; span++) {
		if (span->share < 0.005)
			continue;
		if (!span->most)
			text_extend(&text, ", ", xasprintf("over %" PRIu32, span->least - 1));
		else if (span->most == span->least)
			text_extend(&text, ", ", xasprintf("%" PRIu32, span->least));
		else
			text_extend(&text, ", ",
				    xasprintf("%" PRIu32 "-%" PRIu32, span->least, span->most));
		text_extend(&text, ": ", xasprintf("%s%.0f%%", sign, 100 * span->share));
	}
	return text ?: xstrdup(counts->outlasts_traces ? "longer than a trace" : "");
}

static void append_span(json *list, uint32_t least, uint32_t most, double share)
{
	json *span = json_append(list, json_new());

	json_set_number(span, "min", least);
	json_set_nonzero(span, "max", most);
	json_set(span, "share", json_new_fraction(share));
}

json *json_of_trip_counts(const struct trip_counts *counts)
{
	json *list = json_new_list();

	for (uint32_t trips = 1; trips <= counts->horizon; trips++)
		if (counts->shares[trips] > 0)
			append_span(list, trips, trips, counts->shares[trips]);
	if (counts->longer > 0)
		append_span(list, counts->horizon + 1, 0, counts->longer);
	return list;
}

static void print_shortage(FILE *out, const char *label, const struct code_index *code_index)
{
	AUTO_FREE char *shortage = estimates_shortage(code_index->estimates->branches);

	if (shortage)
		print_field(out, label, "%s", shortage);
}

void print_estimates_shortage(FILE *out, const struct code_index *code_index)
{
	if (code_index_has(code_index, HAS_ESTIMATES))
		print_shortage(out, "Estimates", code_index);
}

static void print_undecided(FILE *out, const struct estimates *estimates)
{
	double share = undecided_share(estimates->profile, &estimates->undecided);
	AUTO_FREE char *name = NULL;
	struct location location;

	if (share < NOTABLY_UNDECIDED)
		return;
	location = undecided_location(estimates->profile, dict_row(&estimates->undecided, 0));
	name = brief_address(&location);
	print_field(out, "",
		    "%.0f%% of the traces ended at a branch on an unknown value, most often at %s. "
		    "Those executions have no estimate.",
		    100 * share, name);
}

void print_estimates_summary(FILE *out, const struct code_index *code_index, const char *hint)
{
	const struct estimates *estimates;

	if (!code_index_has(code_index, HAS_ESTIMATES))
		return;

	estimates = code_index->estimates->branches;
	if (estimates->branches.count)
		print_field(out, "Estimates",
			    "Going by %s traces, the conditional and indirect branches that they "
			    "took are mispredicted %.1f%% of the time.%s%s",
			    GROUPED(estimates->index.traces.count),
			    100 * estimates->mispredictions / estimates->executions,
			    hint ? " " : "", hint ?: "");
	else
		print_field(out, "Estimates", "No trace passed a conditional or indirect branch.");
	print_undecided(out, estimates);
	print_shortage(out, "", code_index);
}

void json_add_index_estimates(json *document, const struct code_index *code_index)
{
	if (code_index->estimates)
		json_set(document, "estimates", json_of_estimates(code_index->estimates->branches));
}

/* An item of the view. */
struct ranked_estimate {
	const struct estimated_branch *branch;
};

/* Branches that are never missed come last, the most frequent first. */
static int estimate_order(const void *left, const void *right)
{
	const struct estimated_branch *a = ((const struct ranked_estimate *)left)->branch;
	const struct estimated_branch *b = ((const struct ranked_estimate *)right)->branch;
	int order = (a->share < b->share) - (a->share > b->share);

	order = order ?: (a->executions < b->executions) - (a->executions > b->executions);
	return order ?: compare_sites(&a->key, &b->key);
}

static void find_estimates(struct view_table *table)
{
	table->items = LIST_OF(struct ranked_estimate);
	FOR_EACH(const struct estimated_branch, branch,
		 &table->code_index->estimates->branches->branches)
		((struct ranked_estimate *)dict_append(&table->items))->branch = branch;
	dict_sort(&table->items, estimate_order);
}

static void describe_estimate(const struct view_table *table, const void *item, struct row *row)
{
	const struct estimated_branch *branch = ((const struct ranked_estimate *)item)->branch;
	const struct code_index *code_index = table->code_index;
	struct location from = estimated_location(code_index->estimates->branches, branch);

	row->cells[FIELD_SHARE] = cell_of_estimate(branch->share, branch->thin);
	row->cells[FIELD_MISPREDICTION_RATE] = cell_of_estimate(branch->rate, branch->thin);
	row->cells[FIELD_UNCERTAINTY] = cell_of_fraction(branch->uncertainty, 0);
	row->cells[FIELD_VISITS] = cell_of_count(branch->visits);
	row->cells[FIELD_COUNT] =
		cell_of_count(code_index_departures(code_index, &branch->key).sum.count);
	if (is_conditional(branch->type))
		row_set_outcomes(row, code_index, coverage_at(&code_index->coverage, &branch->key));
	row->cells[FIELD_TYPE] = cell_of_count(branch->type);
	row_set_locations(row, FIELD_FROM, &from, NULL);
}

const struct view_spec estimates_view = {
	.title = "Branches by estimated mispredictions",
	.needs = HAS_ESTIMATES,
	.absent = "conditional or indirect branch in its traces, so nothing can be estimated",
	.unknown = "Which branches are mispredicted is unknown, for lack of traces.",
	.columns = { { FIELD_SHARE, 0, "Est. share" },
		     { FIELD_MISPREDICTION_RATE },
		     { FIELD_UNCERTAINTY, 3 },
		     { FIELD_VISITS, 5 },
		     { FIELD_TAKEN_RATE, 2 },
		     { FIELD_TYPE, 4 },
		     { FIELD_FROM },
		     { FIELD_LINE, 1 },
		     { FIELD_BINARY, 6 } },
	.find = find_estimates,
	.describe = describe_estimate,
};
