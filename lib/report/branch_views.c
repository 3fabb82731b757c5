/* SPDX-License-Identifier: BSD-2-Clause */
/* The views whose rows are edges: all of them, the mispredicted, the aborted, and calls. */
#include "lib/report/estimates.h"
#include "lib/report/views.h"

/* An item of the branch views: a branch, and the figure that it is ranked by. */
struct ranked_branch {
	const struct hot_branch *branch; /* a row of the code index */
	uint64_t rank;
};

static uint64_t rank_of(const void *row)
{
	return ((const struct ranked_branch *)row)->rank;
}

/* The figure that a view ranks a branch by. The view leaves out a branch for which it is 0. */
static uint64_t rank_in(const struct view_table *table, const struct hot_branch *branch)
{
	const struct view_spec *view = table->view;

	if (view == &mispredictions_view)
		return branch->counts.mispredicted;
	if (view == &transactions_view)
		return branch->counts.aborted;
	if (view == &calls_view && !branch_enters_function(table->code_index, branch))
		return 0;
	return branch->counts.weight;
}

static void find_branches(struct view_table *table)
{
	table->items = LIST_OF(struct ranked_branch);
	FOR_EACH(const struct hot_branch, branch, &table->code_index->branches) {
		uint64_t rank = rank_in(table, branch);

		table->total += rank;
		if (rank)
			*(struct ranked_branch *)dict_append(&table->items) =
				(struct ranked_branch){ branch, rank };
	}
	dict_rank(&table->items, rank_of);
}

static void find_callers(struct view_table *table)
{
	AUTO_DICT struct dict branches = DICT_OF(struct wanted_branch);

	if (!code_index_has(table->code_index, HAS_CALLERS))
		return;

	for (size_t i = 0; i < table->shown; i++)
		dict_add(&branches,
			 &((const struct ranked_branch *)table_item(table, i))->branch->key);
	table->callers = hot_callers(table->code_index->profile, &branches,
				     table->report->settings->callers ?: 1);
}

/* Finds a branch's rows in the table's callers, and gives their number. */
static size_t callers_of(const struct view_table *table, const struct hot_branch *branch,
			 const struct hot_caller **first)
{
	const struct hot_caller *callers = table->callers.rows;
	size_t count = 0;

	*first = NULL;
	for (uint32_t i = first_at_site(&table->callers, &branch->key.from);
	     i < table->callers.count &&
	     compare_sites(&callers[i].key.from, &branch->key.from) == 0;
	     i++) {
		if (compare_sites(&callers[i].key.to, &branch->key.to) == 0 && count++ == 0)
			*first = &callers[i];
	}
	return count;
}

static struct cell cell_of_callers(const struct hot_caller *caller, size_t depth)
{
	return (struct cell){ .filled = true,
			      .process = caller->process,
			      .number = caller->callers,
			      .depth = depth };
}

static const struct symbol *calling_function(const struct view_table *table,
					     const struct hot_caller *caller)
{
	const struct chain_key *link = process_chain(caller->process, caller->callers);

	return link ? profile_locate(table->code_index->profile, caller->process, link->place)
			       .symbol
		    : NULL;
}

/* The function of the most frequent call site, with the share of all its call sites. */
static struct cell summarize_callers(const struct view_table *table,
				     const struct hot_branch *branch)
{
	const struct hot_caller *callers;
	size_t count = callers_of(table, branch, &callers);
	const struct symbol *function = count ? calling_function(table, callers) : NULL;
	struct cell cell = count ? cell_of_callers(callers, 0) : (struct cell){ 0 };

	for (size_t i = 0; i < count; i++) {
		uint64_t runs = callers[i].counts.weight + callers[i].outcomes.not_taken_weight;

		cell.whole += runs;
		if (i == 0 || (function && calling_function(table, &callers[i]) == function))
			cell.part += runs;
	}
	return cell;
}

static void describe_branch(const struct view_table *table, const void *item, struct row *row)
{
	const struct ranked_branch *ranked = item;
	const struct hot_branch *branch = ranked->branch;
	struct branch_ends ends = branch_locate(table->code_index->profile, branch);

	/* A weight is never less than its count, and the other ranks are never more. */
	row->cells[FIELD_SHARE] = cell_of_share(table->code_index, ranked->rank, table->total,
						min(ranked->rank, branch->counts.count));
	row_set_edge_counts(row, table->code_index, &branch->counts);
	row_set_estimate(row, table->code_index, &branch->key.from);
	if (may_be_conditional(branch))
		row_set_outcomes(row, table->code_index,
				 coverage_at(&table->code_index->coverage, &branch->key.from));
	if (branch->counts.aborted || branch->counts.in_transaction) {
		row->cells[FIELD_ABORTED] = cell_of_count(branch->counts.aborted);
		row->cells[FIELD_IN_TRANSACTION] = cell_of_count(branch->counts.in_transaction);
	}
	row->cells[FIELD_TYPE] = cell_of_count(branch->type);
	row->cells[FIELD_TYPE].marks = branch->type_inferred ? MARK_INFERRED : 0;
	row_set_locations(row, FIELD_FROM, &ends.from, &ends.to);
	row->cells[FIELD_TO].beside &= !branch_enters_function(table->code_index, branch);
	row->cells[FIELD_CALLERS] = summarize_callers(table, branch);
}

static void divide_by_caller(const struct view_table *table, const void *item,
			     struct details *details)
{
	const struct hot_branch *branch = ((const struct ranked_branch *)item)->branch;
	const struct hot_caller *callers;
	size_t count = table->report->settings->callers ? callers_of(table, branch, &callers) : 0;

	for (size_t i = 0; i < count; i++) {
		struct row *row = details_add(details);

		if (!row)
			continue;
		row_set_edge_counts(row, table->code_index, &callers[i].counts);
		if (may_be_conditional(branch))
			row_set_outcomes(row, table->code_index, callers[i].outcomes);
		row->cells[FIELD_CALLERS] =
			cell_of_callers(&callers[i], table->report->settings->callers);
	}
}

#define EDGE_ROWS                                                                                  \
	.find = find_branches, .complete = find_callers, .describe = describe_branch,              \
	.divide = divide_by_caller, .details_key = "by_caller"

const struct view_spec branches_view = {
	.title = "Hot branches",
	.needs = HAS_BRANCHES,
	.absent = "branches",
	.columns = { { FIELD_SHARE },
		     { FIELD_COUNT },
		     { FIELD_NOT_TAKEN, 4 },
		     { FIELD_TAKEN_RATE },
		     { FIELD_MISPREDICTION_RATE, 1 },
		     { FIELD_MEAN_CYCLES, 7 },
		     { FIELD_TYPE, 6 },
		     { FIELD_FROM },
		     { FIELD_TO, 5 },
		     { FIELD_LINE, 2 },
		     { FIELD_CALLERS, 3 },
		     { FIELD_BINARY, 8 } },
	EDGE_ROWS,
};

const struct view_spec mispredictions_view = {
	.title = "Branches by mispredictions",
	.needs = HAS_PREDICTIONS,
	.absent = "mispredicted branch",
	.unknown = "This profile cannot tell which branches are mispredicted. Branch hardware "
		   "measures that, and --source lookahead estimates it.",
	.columns = { { FIELD_SHARE },
		     { FIELD_MISPREDICTED },
		     { FIELD_COUNT, 4 },
		     { FIELD_MISPREDICTION_RATE },
		     { FIELD_MEAN_CYCLES, 6 },
		     { FIELD_TAKEN_RATE, 2 },
		     { FIELD_FROM },
		     { FIELD_TO, 5 },
		     { FIELD_LINE, 1 },
		     { FIELD_CALLERS, 3 },
		     { FIELD_BINARY, 7 } },
	EDGE_ROWS,
};

const struct view_spec transactions_view = {
	.title = "Transactions by aborts",
	.needs = HAS_BRANCHES,
	.absent = "aborted transaction",
	.columns = { { FIELD_SHARE },
		     { FIELD_ABORTED },
		     { FIELD_COUNT },
		     { FIELD_IN_TRANSACTION, 3 },
		     { FIELD_MEAN_CYCLES, 5 },
		     { FIELD_FROM },
		     { FIELD_TO, 2 },
		     { FIELD_LINE, 1 },
		     { FIELD_CALLERS, 4 },
		     { FIELD_BINARY, 6 } },
	EDGE_ROWS,
};

const struct view_spec calls_view = {
	.title = "Calls",
	.needs = HAS_BRANCHES,
	.absent = "branch that is known to be a call",
	.columns = { { FIELD_SHARE },
		     { FIELD_COUNT, 0, "Calls" },
		     { FIELD_TYPE, 2 },
		     { FIELD_FROM },
		     { FIELD_TO },
		     { FIELD_LINE, 1 },
		     { FIELD_CALLERS, 3 },
		     { FIELD_BINARY, 4 } },
	EDGE_ROWS,
};
