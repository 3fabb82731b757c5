/* SPDX-License-Identifier: BSD-2-Clause */
/* The views that are made of samples: functions and stacks. */
#include "lib/analysis/hot.h"
#include "lib/analysis/inlined.h"
#include "lib/export/names.h"
#include "lib/report/views.h"

/* Of each stack, when all views share the screen. */
#define BRIEF_FRAMES 6

void print_functions(const struct report *report)
{
	const struct column columns[] = {
		{ .title = "Self" },
		{ .title = "Total" },
		{ .title = "Samples" },
		{ .title = "Branches", .hidden = !report->has_branches },
		{ .title = "Mispredicted", .hidden = !report->has_predictions },
		{ .title = "Function", .left = true },
		{ .title = "Binary", .left = true },
	};
	AUTO_DICT struct dict functions = hot_functions(report->profile);
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown = print_heading(report, "Hot functions", functions.count);

	for (uint32_t i = 0; i < shown; i++) {
		const struct hot_function *function = dict_row(&functions, i);

		columns_add_percent(&table, function->self, report->totals.count[COUNT_SAMPLES]);
		columns_add_percent(&table, function->total, report->totals.count[COUNT_SAMPLES]);
		columns_add_count(&table, function->self);
		columns_add_count(&table, function->edges.count);
		add_mispredicted(&table, &function->edges);
		columns_take(&table, name_function(&function->location));
		columns_take(&table, name_binary(&function->location));
	}
	columns_print(&table, report->out);
}

static char *describe_stack(const struct report *report, const struct hot_stack *stack)
{
	size_t room = report->settings->view == REPORT_ALL ? BRIEF_FRAMES : SIZE_MAX;
	bool more = stack->flags & STACK_CUT;
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	CHAIN_FOR_EACH(link, stack->process, stack->frames) {
		struct location location =
			profile_locate(report->profile, stack->process, link->place);
		AUTO_FREE char *name = name_function(&location);

		more |= room == 0;
		if (room-- == 0)
			break;
		for (size_t i = 0; i < location_inlined(&location); i++) {
			AUTO_FREE char *inlined = name_inlined(&location, i);

			fprintf(out, "%s%s (inlined)", ftell(out) ? " < " : "", inlined);
		}
		fprintf(out, "%s%s", ftell(out) ? " < " : "", name);
	}
	fputs(more ? " < ..." : "", out);
	fclose(out);
	return must(text);
}

void print_stacks(const struct report *report)
{
	const struct column columns[] = {
		{ .title = "Share" },
		{ .title = "Samples" },
		{ .title = "Command", .left = true },
		{ .title = "Stack, innermost first", .left = true },
	};
	AUTO_DICT struct dict stacks = hot_stacks(report->profile);
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown = print_heading(report, "Hot stacks", stacks.count);

	for (uint32_t i = 0; i < shown; i++) {
		const struct hot_stack *stack = dict_row(&stacks, i);

		columns_add_percent(&table, stack->samples, report->totals.count[COUNT_SAMPLES]);
		columns_add_count(&table, stack->samples);
		columns_take(&table, name_process(stack->process));
		columns_take(&table, describe_stack(report, stack));
	}
	columns_print(&table, report->out);
}
