/* SPDX-License-Identifier: BSD-2-Clause */
/* Advice for the terminal. */
#include "lib/advise/advice.h"
#include "lib/analysis/names.h"
#include "lib/base/text.h"
#include "lib/report/columns.h"

#define INDENT 7

/* Sentences are hard to read in longer lines, and are broken even where no terminal sets a width.
 */
#define MAX_WIDTH 100

static size_t width_of(FILE *out)
{
	return forced_width ?: min(terminal_width(out) ?: MAX_WIDTH, MAX_WIDTH);
}

static bool is_of_several_processes(const struct advice *advice)
{
	return processes_count(&advice->code_index->profile->processes) > 1;
}

/* The binary goes without saying if it is the program of the only process. */
static bool needs_binary(const struct advice *advice, const struct finding *finding,
			 const struct location *at)
{
	const struct process *process =
		branch_process(advice->code_index->profile, finding->branch);

	if (finding->layout || !at->binary)
		return false;
	return is_of_several_processes(advice) ||
	       !(finding->caller || streq(at->binary->path, process->labels[LABEL_EXE]));
}

static void print_finding(const struct advice *advice, const struct finding *finding, FILE *out)
{
	struct location at = branch_locate(advice->code_index->profile, finding->branch).from;
	AUTO_FREE char *cost = xasprintf("%*s", INDENT - 2, PERCENT(finding->cost));
	AUTO_FREE char *heading = finding_heading(advice, finding);
	AUTO_FREE char *remedy = xasprintf("Try: %s", finding->advice);
	size_t width = width_of(out);

	if (needs_binary(advice, finding, &at))
		text_extend(&heading, ", in ", name_binary(&at));
	fputc('\n', out);
	print_labelled(out, width, cost, INDENT, heading);
	if (finding->source_line) {
		AUTO_FREE char *line = text_fit(finding->source_line, width - INDENT - 4, 0);

		fprintf(out, "%*s", INDENT + 4, "");
		print_styled(out, STYLE_CYAN, line);
		fputc('\n', out);
	}
	print_labelled(out, width, "", INDENT, finding->evidence);
	print_labelled(out, width, "", INDENT, remedy);
}

static const char *readiness(const struct layout *layout)
{
	if (!layout->examined)
		return "-";
	return !layout->optimizable ? "no" : layout->obstacle ? "in part" : "yes";
}

static void print_layouts(const struct advice *advice, FILE *out)
{
	static const struct column columns[] = {
		{ "Gain" },
		{ "CPU time" },
		{ "Taken saved" },
		{ "Hot pages", .spare = 1 },
		{ "Packed", .spare = 2 },
		{ "As built", .left = true },
		{ "Binary", .left = true },
	};
	struct columns table = { columns, LENGTH(columns) };

	FOR_EACH(const struct layout, layout, &advice->layouts) {
		struct location at =
			branch_locate(advice->code_index->profile, layout->branch).from;

		columns_take(&table, xstrdup(PERCENT(layout->cost)));
		columns_take(&table, xstrdup(PERCENT(layout->share)));
		columns_take(&table, xstrdup(PERCENT(layout->taken_saved)));
		columns_add_count(&table, layout->hot_pages);
		columns_add_count(&table, layout->packed_pages);
		columns_take(&table, xstrdup(readiness(layout)));
		columns_take(&table, text_printable(at.binary->path));
	}
	fputc('\n', out);
	print_styled(out, STYLE_BOLD, "Binaries to optimize first, by the estimated gain");
	fputc('\n', out);
	columns_print(&table, out);
}

void print_advice(const struct advice *advice, FILE *out)
{
	AUTO_FREE char *verdict = advice_verdict(advice), *remainder = advice_remainder(advice);
	size_t width = width_of(out), notes = json_object_array_length(advice->notes);

	print_labelled(out, width, "", 0, verdict);
	FOR_EACH(const struct finding, finding, &advice->findings)
		print_finding(advice, finding, out);
	if (remainder) {
		fputc('\n', out);
		print_labelled(out, width, "", 0, remainder);
	}
	if (advice->layouts.count > 1 && is_of_several_processes(advice))
		print_layouts(advice, out);

	fputs(notes && advice->findings.count ? "\n" : "", out);
	for (size_t i = 0; i < notes; i++)
		print_labelled(out, width, "", 0,
			       json_object_get_string(json_object_array_get_idx(advice->notes, i)));
}
