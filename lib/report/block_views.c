/* SPDX-License-Identifier: BSD-2-Clause */
/* The views that are made of ranges: blocks and loops. */
#include "lib/analysis/flow.h"
#include "lib/report/estimates.h"
#include "lib/report/views.h"

struct ranked_block {
	const struct hot_block *block; /* a row of the code index */
};

static uint64_t weight_of(const struct code_index *code_index, const struct hot_block *block)
{
	return code_index_has(code_index, HAS_CYCLES) ? block->cycles : block->weight;
}

static uint64_t runs_of(const void *row)
{
	return ((const struct ranked_block *)row)->block->weight;
}

static uint64_t cycles_of(const void *row)
{
	return ((const struct ranked_block *)row)->block->cycles;
}

static void find_blocks(struct view_table *table)
{
	table->items = LIST_OF(struct ranked_block);
	FOR_EACH(const struct hot_block, block, &table->code_index->blocks.list) {
		*(struct ranked_block *)dict_append(&table->items) = (struct ranked_block){ block };
		table->total += weight_of(table->code_index, block);
	}
	dict_rank(&table->items, runs_of);
	dict_rank(&table->items, cycles_of);
}

static struct cell bounded_mean(const struct code_index *code_index, uint64_t sum, uint64_t count,
				uint64_t saturated)
{
	struct cell cell = cell_of_ratio(code_index, sum, count);

	cell.marks |= saturated ? MARK_SATURATED : 0;
	return cell;
}

static void describe_block(const struct view_table *table, const void *item, struct row *row)
{
	const struct code_index *code_index = table->code_index;
	const struct hot_block *block = ((const struct ranked_block *)item)->block;
	struct block_details details =
		block_details(code_index->profile, &code_index->blocks, block);
	const struct range_counts *counts = &details.counts;
	size_t counters =
		sampling_config_counters(&code_index->profile->window.sampling_config).count;

	row->cells[FIELD_SHARE] = cell_of_share(code_index, weight_of(code_index, block),
						table->total, counts->count);
	row->cells[FIELD_CYCLES] = cell_of_count(counts->cycles);
	row->cells[FIELD_CYCLES].whole = range_timed(counts) > 0;
	row->cells[FIELD_COUNT] =
		cell_of_runs(code_index, (struct runs_tally){ counts->count, counts->weight });
	row->cells[FIELD_MEAN_CYCLES] =
		bounded_mean(code_index, counts->cycles, range_timed(counts),
			     counts->histogram[BUCKET_SATURATED]);
	for (size_t i = 0; i < counters; i++)
		row->cells[FIELD_COUNTER + i] = bounded_mean(code_index, counts->occurrences[i],
							     counts->counted, counts->saturated[i]);
	row_set_locations(row, FIELD_START, &details.start, &details.end);
}

const struct view_spec blocks_view = {
	.title = "Hot blocks",
	.needs = HAS_RANGES,
	.absent = "blocks",
	.columns = { { FIELD_SHARE },
		     { FIELD_CYCLES },
		     { FIELD_COUNT, 0, "Runs" },
		     { FIELD_MEAN_CYCLES, 0, "Mean" },
		     { FIELD_COUNTER, 1 },
		     { FIELD_COUNTER + 1, 2 },
		     { FIELD_COUNTER + 2, 3 },
		     { FIELD_COUNTER + 3, 4 },
		     { FIELD_START },
		     { FIELD_END, 6 },
		     { FIELD_LINE, 5 },
		     { FIELD_BINARY, 7 } },
	.find = find_blocks,
	.describe = describe_block,
};

static int loop_order(const void *left, const void *right)
{
	const struct hot_loop *a = left, *b = right;
	int order = compare_numbers(b->loop.samples, a->loop.samples)
			    ?: compare_numbers(b->loop.repeats.weight, a->loop.repeats.weight);

	return order ?: compare_sites(&a->key, &b->key);
}

static void find_hot_loops(struct view_table *table)
{
	table->items = hot_loops(table->code_index);
	table->total = table->code_index->totals.count[COUNT_SAMPLES];
	dict_sort(&table->items, loop_order);
}

static void describe_loop(const struct view_table *table, const void *item, struct row *row)
{
	const struct hot_loop *hot = item;

	row->cells[FIELD_SHARE] = cell_of_share(table->code_index, hot->loop.samples, table->total,
						hot->loop.samples);
	row_set_loop(row, table->code_index, &hot->loop);
	if (code_index_has(table->code_index, HAS_ESTIMATES))
		row_set_trip_counts(row,
				    trip_counts_of_loop(table->code_index->estimates->loops, hot));
	row_set_locations(row, FIELD_START, &hot->header, &hot->test);
	row->cells[FIELD_LINE] = cell_of_location(&hot->test);
}

const struct view_spec loops_view = {
	.title = "Loops",
	.needs = HAS_RANGES,
	.absent = "loop that was seen to repeat",
	.columns = { { FIELD_SHARE },
		     { FIELD_SAMPLES, 4 },
		     { FIELD_ITERATIONS },
		     { FIELD_TRIPS },
		     { FIELD_DEPTH, 2 },
		     { FIELD_START },
		     { FIELD_LINE, 1 },
		     { FIELD_BINARY, 5 },
		     { FIELD_TRIP_COUNTS, 3 } },
	.find = find_hot_loops,
	.describe = describe_loop,
};
