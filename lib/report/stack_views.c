/* SPDX-License-Identifier: BSD-2-Clause */
/* The views that are made of samples: functions, stacks and threads. */
#include "lib/profile/threads.h"
#include "lib/report/views.h"

/* The frames that are shown of each stack when all views share the screen. */
#define BRIEF_FRAMES 6

static void find_functions(struct view_table *table)
{
	table->items = hot_functions(table->code_index->profile);
}

static void describe_function(const struct view_table *table, const void *item, struct row *row)
{
	row_set_function(row, table->code_index, item);
}

const struct view_spec functions_view = {
	.title = "Hot functions",
	.absent = "functions",
	.columns = { { FIELD_SHARE, 0, "Self" },
		     { FIELD_TOTAL_SHARE },
		     { FIELD_SAMPLES, 2 },
		     { FIELD_BRANCHES, 3 },
		     { FIELD_MISPREDICTION_RATE, 1 },
		     { FIELD_FUNCTION },
		     { FIELD_BINARY, 4 } },
	.find = find_functions,
	.describe = describe_function,
};

static void find_stacks(struct view_table *table)
{
	table->items = hot_stacks(table->code_index->profile);
	table->total = table->code_index->totals.count[COUNT_SAMPLES];
}

static void describe_stack(const struct view_table *table, const void *item, struct row *row)
{
	const struct hot_stack *stack = item;
	const struct report_settings *settings = table->report->settings;
	bool brief = settings->view == REPORT_ALL && !settings->json;

	row->cells[FIELD_SHARE] =
		cell_of_share(table->code_index, stack->samples, table->total, stack->samples);
	row->cells[FIELD_SAMPLES] = cell_of_count(stack->samples);
	row->cells[FIELD_COMMAND] = (struct cell){ .filled = true, .process = stack->process };
	row->cells[FIELD_FRAMES] = (struct cell){
		.filled = true,
		.process = stack->process,
		.number = stack->frames,
		.depth = brief ? BRIEF_FRAMES : SIZE_MAX,
		.cut = stack->flags & STACK_CUT,
	};
}

const struct view_spec stacks_view = {
	.title = "Hot stacks",
	.absent = "stacks",
	.columns = { { FIELD_SHARE }, { FIELD_SAMPLES }, { FIELD_COMMAND, 1 }, { FIELD_FRAMES } },
	.find = find_stacks,
	.describe = describe_stack,
};

static void find_threads(struct view_table *table)
{
	table->items = thread_totals(table->code_index->profile);
	table->total = table->code_index->totals.count[COUNT_SAMPLES];
}

static void describe_thread(const struct view_table *table, const void *item, struct row *row)
{
	const struct thread_total *thread = item;
	const __u64 *count = thread->counters.count;
	uint64_t judged = count[COUNT_MISPREDICTED] + count[COUNT_PREDICTED];

	row->cells[FIELD_SHARE] = cell_of_share(table->code_index, count[COUNT_SAMPLES],
						table->total, count[COUNT_SAMPLES]);
	row->cells[FIELD_SAMPLES] = cell_of_count(count[COUNT_SAMPLES]);
	row->cells[FIELD_BRANCHES] =
		cell_of_runs(table->code_index,
			     (struct runs_tally){ count[COUNT_BRANCHES],
						  thread->branch_weight ?: count[COUNT_BRANCHES] });
	if (code_index_has(table->code_index, HAS_PREDICTIONS))
		row->cells[FIELD_MISPREDICTION_RATE] =
			cell_of_share(table->code_index, count[COUNT_MISPREDICTED], judged, judged);
	row->cells[FIELD_COMMAND] = (struct cell){ .filled = true, .process = thread->process };
	row->cells[FIELD_THREAD] = row->cells[FIELD_COMMAND];
}

const struct view_spec threads_view = {
	.title = "Threads",
	.absent = "threads",
	.columns = { { FIELD_SHARE },
		     { FIELD_SAMPLES },
		     { FIELD_BRANCHES, 2 },
		     { FIELD_MISPREDICTION_RATE, 1 },
		     { FIELD_COMMAND },
		     { FIELD_THREAD } },
	.find = find_threads,
	.describe = describe_thread,
};
