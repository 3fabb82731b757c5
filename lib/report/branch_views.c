/* SPDX-License-Identifier: BSD-2-Clause */
/* The views that are made of steps: branches in three orders, and blocks. */
#include "lib/analysis/hot.h"
#include "lib/base/text.h"
#include "lib/export/names.h"
#include "lib/report/views.h"

static void print_ranking(const struct report *report, const struct dict *branches,
			  enum branch_order order, const char *title)
{
	const struct column columns[] = {
		{ .title = "Share" },
		{ .title = order == BY_ABORTS ? "Aborts" : "Misses", .hidden = order == BY_COUNT },
		{ .title = "Taken" },
		{ .title = "In transaction", .hidden = order != BY_ABORTS },
		{ .title = "Mispredicted",
		  .hidden = !report->has_predictions || order == BY_ABORTS },
		{ .title = "Cycles", .hidden = !report->has_cycles },
		{ .title = "From", .left = true },
		{ .title = "To", .left = true },
		{ .title = "Binary", .left = true },
	};
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown = print_heading(report, title, branches->count);
	uint64_t total = 0;

	FOR_EACH(const struct hot_branch, branch, branches)
		total += branch->rank;

	for (uint32_t i = 0; i < shown; i++) {
		const struct hot_branch *branch = dict_row(branches, i);

		columns_add_percent(&table, branch->rank, total);
		columns_add_count(&table, branch->rank);
		columns_add_count(&table, branch->counts.count);
		columns_add_count(&table, branch->counts.in_transaction);
		add_mispredicted(&table, &branch->counts);
		columns_add_mean(&table, branch->counts.cycles, branch->counts.timed);
		columns_take(&table, name_place(&branch->from));
		columns_take(&table, name_place(&branch->to));
		columns_take(&table, name_binary(&branch->from));
	}
	columns_print(&table, report->out);
	if (report->has_predictions && order != BY_ABORTS)
		fputs("  Mispredicted is a share of taken executions: hardware records no "
		      "others.\n",
		      report->out);
}

void print_branches(const struct report *report)
{
	AUTO_DICT struct dict branches = hot_branches(report->profile, BY_COUNT);

	if (branches.count)
		print_ranking(report, &branches, BY_COUNT, "Hot branches");
	else
		fputs("\nThis profile has no branches.\n", report->out);
}

void print_mispredictions(const struct report *report)
{
	AUTO_DICT struct dict branches = hot_branches(report->profile, BY_MISPREDICTIONS);

	if (branches.count)
		print_ranking(report, &branches, BY_MISPREDICTIONS, "Branches by mispredictions");
	else
		print_absence(report, report->has_predictions
					      ? "mispredicted branch"
					      : "mispredictions: its source does not report them");
}

void print_transactions(const struct report *report)
{
	AUTO_DICT struct dict branches = hot_branches(report->profile, BY_ABORTS);

	if (branches.count)
		print_ranking(report, &branches, BY_ABORTS, "Transactions by aborts");
	else
		print_absence(report, "aborted transaction");
}

/* A mean that saturation has held down gets a plus. Gives whether it did. */
static bool add_bounded_mean(struct columns *table, uint64_t sum, uint64_t count,
			     uint64_t saturated)
{
	columns_take(table, count ? format_text("%.1f%s", (double)sum / (double)count,
						saturated ? "+" : "")
				  : copy_text("-"));
	return saturated;
}

static bool add_block(struct columns *table, const struct hot_block *block, uint64_t total,
		      bool by_cycles)
{
	const struct range_counts *counts = &block->counts;
	bool saturated;

	columns_add_percent(table, by_cycles ? counts->cycles : counts->count, total);
	columns_add_count(table, counts->cycles);
	columns_add_count(table, counts->count);
	saturated = add_bounded_mean(table, counts->cycles, range_timed(counts),
				     counts->histogram[BUCKET_SATURATED]);
	for (size_t i = 0; i < MAX_COUNTERS; i++)
		saturated |= add_bounded_mean(table, counts->occurrences[i], counts->counted,
					      counts->saturated[i]);
	columns_take(table, name_place(&block->start));
	columns_take(table, name_place(&block->end));
	columns_take(table, name_binary(&block->start));
	return saturated;
}

static void print_block_table(const struct report *report, const struct dict *blocks,
			      char *const counters[MAX_COUNTERS])
{
	const struct column columns[] = {
		{ .title = "Share" },
		{ .title = "Cycles", .hidden = !report->has_cycles },
		{ .title = "Runs" },
		{ .title = "Mean", .hidden = !report->has_cycles },
		{ .title = counters[0], .hidden = !*counters[0] },
		{ .title = counters[1], .hidden = !*counters[1] },
		{ .title = counters[2], .hidden = !*counters[2] },
		{ .title = counters[3], .hidden = !*counters[3] },
		{ .title = "Start", .left = true },
		{ .title = "End", .left = true },
		{ .title = "Binary", .left = true },
	};
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown = print_heading(
		report, report->has_cycles ? "Blocks by cycles" : "Blocks by runs", blocks->count);
	bool saturated = false;
	uint64_t total = 0;

	FOR_EACH(const struct hot_block, block, blocks)
		total += report->has_cycles ? block->counts.cycles : block->counts.count;
	for (uint32_t i = 0; i < shown; i++)
		saturated |= add_block(&table, dict_row(blocks, i), total, report->has_cycles);
	columns_print(&table, report->out);
	if (saturated)
		fputs("  + The hardware's count was saturated in some runs, so the true mean is "
		      "higher.\n",
		      report->out);
}

void print_blocks(const struct report *report)
{
	struct counter_names names = recipe_counters(&report->profile->window.recipe);
	AUTO_DICT struct dict blocks = { 0 };
	char *titles[MAX_COUNTERS];

	/* By runs alone, they would say little more than the branches do. */
	if (report->settings->view == REPORT_ALL && !report->has_cycles && !names.count)
		return;

	blocks = hot_blocks(report->profile);
	if (!blocks.count) {
		print_absence(report, "blocks");
		return;
	}

	for (size_t i = 0; i < MAX_COUNTERS; i++)
		titles[i] = text_printable(names.items[i]);
	print_block_table(report, &blocks, titles);
	for (size_t i = 0; i < MAX_COUNTERS; i++)
		free(titles[i]);
}
