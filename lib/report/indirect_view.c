/* SPDX-License-Identifier: BSD-2-Clause */
/* Indirect jumps and calls, with the share of each target. Returns are not among them. */
#include "lib/report/estimates.h"
#include "lib/report/views.h"

struct indirect {
	struct site key;
	struct departures departures;
};

/* Branches with one target come last: every library call passes such a stub, filling the view. */
static int indirect_order(const void *left, const void *right)
{
	const struct indirect *a = left, *b = right;
	int order = compare_numbers(b->departures.count > 1, a->departures.count > 1);

	order = order ?: compare_numbers(b->departures.sum.weight, a->departures.sum.weight);
	return order ?: compare_sites(&a->key, &b->key);
}

static void find_indirect(struct view_table *table)
{
	table->items = DICT_OF(struct indirect);
	FOR_EACH(const struct hot_branch, branch, &table->code_index->branches) {
		struct indirect *indirect;

		if (branch->type != BRANCH_INDIRECT_JUMP && branch->type != BRANCH_INDIRECT_CALL)
			continue;
		indirect = dict_put(&table->items, &branch->key.from);
		if (indirect->departures.count)
			continue;
		indirect->departures = code_index_departures(table->code_index, &branch->key.from);
		table->total += indirect->departures.sum.weight;
	}
	dict_sort(&table->items, indirect_order);
}

static void describe_indirect(const struct view_table *table, const void *item, struct row *row)
{
	const struct departures *departures = &((const struct indirect *)item)->departures;
	struct branch_ends ends = branch_locate(table->code_index->profile, departures->items);

	row->cells[FIELD_SHARE] = cell_of_share(table->code_index, departures->sum.weight,
						table->total, departures->sum.count);
	row_set_edge_counts(row, table->code_index, &departures->sum);
	row_set_estimate(row, table->code_index, &departures->items->key.from);
	row->cells[FIELD_TARGET_COUNT] = cell_of_count(departures->count);
	row->cells[FIELD_TYPE] = cell_of_count(departures->items->type);
	row->cells[FIELD_TYPE].marks = departures->items->type_inferred ? MARK_INFERRED : 0;
	row_set_locations(row, FIELD_FROM, &ends.from, NULL);
}

static void divide_by_target(const struct view_table *table, const void *item,
			     struct details *details)
{
	const struct departures *departures = &((const struct indirect *)item)->departures;

	for (size_t i = 0; i < departures->count; i++) {
		struct row *row = details_add(details);

		if (row)
			row_set_target(row, table->code_index, departures, i);
	}
}

const struct view_spec indirect_view = {
	.title = "Indirect branches",
	.needs = HAS_BRANCHES,
	.absent = "branch that is known to be indirect",
	.columns = { { FIELD_SHARE },
		     { FIELD_COUNT },
		     { FIELD_MISPREDICTION_RATE, 1 },
		     { FIELD_TARGET_COUNT, 3 },
		     { FIELD_TYPE, 4 },
		     { FIELD_FROM },
		     { FIELD_TARGET_SHARE },
		     { FIELD_TO },
		     { FIELD_LINE, 2 },
		     { FIELD_BINARY, 5 } },
	.find = find_indirect,
	.describe = describe_indirect,
	.divide = divide_by_target,
	.details_key = "targets",
};
