/* SPDX-License-Identifier: BSD-2-Clause */
/* An annotation for a terminal: by instruction with the source beside it, or by line. */

#include "lib/analysis/names.h"
#include "lib/annotate/annotation.h"
#include "lib/base/text.h"
#include "lib/report/cells.h"
#include "lib/report/columns.h"
#include "lib/report/estimates.h"
#include "lib/report/summary.h"

/* On a narrower terminal, source goes above its instructions. */
#define SIDE_BY_SIDE_WIDTH 120
#define TARGETS_SHOWN 8
#define DEEPEST_BARS 4

enum {
	COLUMN_OFFSET = 4,
	COLUMN_INSTRUCTION,
};

struct printer {
	const struct annotation *annotation;
	struct columns table;
	bool side_by_side;
	const struct position_frame *last_frame;
	unsigned int marks;
};

static void add_text(struct printer *printer, const char *text)
{
	columns_take(&printer->table, xstrdup(text));
}

/* Adds a figure. Unknown ones are left blank, as a listing has so many. */
static void add_figure(struct printer *printer, const struct row *row, enum field field)
{
	const struct cell *cell = &row->cells[field];

	if (!cell_has_value(cell) ||
	    !code_index_has(printer->annotation->code_index, fields[field].needs)) {
		add_text(printer, "");
		return;
	}
	columns_take(&printer->table, cell_text(printer->annotation->code_index, field, cell));
	columns_style(&printer->table, cell_style(field, cell));
	printer->marks |= cell->marks;
}

static void add_samples(struct printer *printer, uint64_t samples)
{
	add_text(printer, samples ? GROUPED(samples) : "");
}

/* The indent of a block: one bar for each loop that it is in. */
static const char *bars_of(const struct flow *flow, const struct flow_block *block)
{
	static const char bars[2 * DEEPEST_BARS + 1] = "| | | | ";
	size_t depth = block->loop == NO_ROW ? 0 : flow->loops[block->loop].depth;

	return bars + 2 * (DEEPEST_BARS - min(depth, DEEPEST_BARS));
}

static bool starts_line(struct printer *printer, const struct position_frame *frame)
{
	const struct position_frame *last = printer->last_frame;

	if (!frame || (last && last->line == frame->line && streq(last->file, frame->file)))
		return false;
	printer->last_frame = frame;
	return true;
}

static void add_instruction(struct printer *printer, uint32_t index, const struct row *block_row)
{
	const struct flow *flow = &printer->annotation->flow;
	const struct annotated_instruction *annotated = &printer->annotation->instructions[index];
	const struct flow_block *block = &flow->blocks[flow->counts[index].block];
	const struct position_frame *frame =
		starts_line(printer, annotated->frame) ? annotated->frame : NULL;
	AUTO_FREE char *whole = frame ? source_file_line(annotated->file, frame->line) : NULL;
	AUTO_FREE char *line = name_line(frame);
	const char *source = whole ? whole + strspn(whole, " ") : "";
	bool above = *source && !printer->side_by_side;
	struct row row;

	if (above)
		columns_take_line(&printer->table, COLUMN_OFFSET, STYLE_CYAN,
				  xasprintf("%s  %s", line, source));
	add_figure(printer, block_row, FIELD_SHARE);
	add_figure(printer, block_row, FIELD_COUNT);
	add_figure(printer, block_row, FIELD_MEAN_CYCLES);
	add_samples(printer, flow->counts[index].samples);
	columns_take(&printer->table,
		     xasprintf("+0x%" PRIx64,
			       flow->instructions.items[index].offset - flow->start.offset));
	columns_take(&printer->table, xasprintf("%s%s", bars_of(flow, block), annotated->text));
	if (!block->runs.weight && !block->samples)
		columns_style(&printer->table, STYLE_FAINT);

	annotation_branch_row(printer->annotation, index, &row);
	add_figure(printer, &row, FIELD_TAKEN_RATE);
	add_figure(printer, &row, FIELD_MISPREDICTION_RATE);
	add_text(printer, above ? "" : line);
	add_text(printer, above ? "" : source);
}

static void add_targets(struct printer *printer, uint32_t index, const char *bars)
{
	const struct code_index *code_index = printer->annotation->code_index;
	size_t count = 0;
	struct row row;

	for (; annotation_target_row(printer->annotation, index, count, &row); count++) {
		AUTO_FREE char *share =
			cell_text(code_index, FIELD_TARGET_SHARE, &row.cells[FIELD_TARGET_SHARE]);
		AUTO_FREE char *target = cell_text(code_index, FIELD_TO, &row.cells[FIELD_TO]);

		printer->marks |= row.cells[FIELD_TARGET_SHARE].marks;
		if (count < TARGETS_SHOWN)
			columns_take_line(&printer->table, COLUMN_INSTRUCTION, STYLE_GREEN,
					  xasprintf("%s  %6s to %s", bars, share, target));
	}
	if (count > TARGETS_SHOWN)
		columns_take_line(&printer->table, COLUMN_INSTRUCTION, STYLE_FAINT,
				  xasprintf("%s  and %zu more", bars, count - TARGETS_SHOWN));
}

static void add_stops(struct printer *printer, size_t column, const char *bars,
		      const struct stop_counts *stops)
{
	for (size_t i = 0; i < TRACE_END_COUNT; i++)
		if (stops->by_end[i])
			columns_take_line(
				&printer->table, column, STYLE_YELLOW,
				xasprintf("%s  ^ %s %s here: %s", bars, GROUPED(stops->by_end[i]),
					  stops->by_end[i] == 1 ? "trace ends" : "traces end",
					  trace_ends[i].meaning));
}

static void add_trip_counts(struct printer *printer, const struct cell *cell, const char *bars)
{
	AUTO_FREE char *counts =
		cell_text(printer->annotation->code_index, FIELD_TRIP_COUNTS, cell);

	printer->marks |= cell->marks;
	if (cell->filled)
		columns_take_line(&printer->table, COLUMN_INSTRUCTION, STYLE_GREEN,
				  xasprintf("%sest. trips %s", bars, counts));
}

static void add_loop(struct printer *printer, uint32_t loop, const char *bars)
{
	AUTO_FREE char *trips = NULL;
	struct row row;

	annotation_loop_row(printer->annotation, loop, &row);
	trips = cell_text(printer->annotation->code_index, FIELD_TRIPS, &row.cells[FIELD_TRIPS]);
	printer->marks |= row.cells[FIELD_TRIPS].marks;
	columns_take_line(&printer->table, COLUMN_INSTRUCTION, STYLE_GREEN,
			  cell_has_value(&row.cells[FIELD_TRIPS])
				  ? xasprintf("%sloop of %s trips", bars, trips)
				  : xasprintf("%sloop that was not seen to end", bars));
	add_trip_counts(printer, &row.cells[FIELD_TRIP_COUNTS], bars);
}

static void add_block(struct printer *printer, uint32_t index)
{
	const struct flow *flow = &printer->annotation->flow;
	const struct flow_block *block = &flow->blocks[index];
	struct row row;

	if (block->loop != NO_ROW && flow->loops[block->loop].header == index)
		add_loop(printer, block->loop, bars_of(flow, block));
	annotation_block_row(printer->annotation, index, &row);
	for (uint32_t i = block->first; i <= block->last; i++) {
		struct stop_counts stops = { 0 };

		add_instruction(printer, i, &row);
		annotation_add_stops(printer->annotation, i, &stops);
		add_stops(printer, COLUMN_INSTRUCTION, bars_of(flow, block), &stops);
		add_targets(printer, i, bars_of(flow, block));
		row = (struct row){ 0 };
	}
}

static void add_blocks(struct printer *printer)
{
	const struct flow *flow = &printer->annotation->flow;
	const bool *folded = printer->annotation->folded;

	for (uint32_t i = 0; i < flow->block_count; i++) {
		uint32_t first = flow->blocks[i].first;

		if (i)
			columns_take_line(&printer->table, 0, STYLE_PLAIN, xstrdup(""));
		if (!folded[i]) {
			add_block(printer, i);
			continue;
		}
		while (folded[i + 1])
			i++;
		columns_take_line(&printer->table, COLUMN_OFFSET, STYLE_FAINT,
				  xasprintf("... %s instructions that were not seen to run",
					    GROUPED(flow->blocks[i].last - first + 1)));
	}
}

static unsigned int print_by_instruction(const struct annotation *annotation, FILE *out)
{
	const struct column columns[] = {
		{ .title = "Share" },
		{ .title = "Runs", .spare = 2 },
		{ .title = "Cycles", .spare = 1 },
		{ .title = "Samples", .spare = 3 },
		{ .title = "Offset", .style = STYLE_FAINT },
		{ .title = "Instruction", .left = true, .cut_end = true, .narrowest = 30 },
		{ .title = "Taken %" },
		{ .title = field_in(annotation->code_index, FIELD_MISPREDICTION_RATE)->title },
		{ .title = "Line", .left = true, .narrowest = 14, .spare = 4, .style = STYLE_CYAN },
		{ .title = "Source",
		  .left = true,
		  .cut_end = true,
		  .narrowest = 24,
		  .style = STYLE_CYAN },
	};
	struct printer printer = {
		.annotation = annotation,
		.table = { .columns = columns, .count = LENGTH(columns) },
		.side_by_side = !terminal_width(out) || terminal_width(out) >= SIDE_BY_SIDE_WIDTH,
	};

	add_blocks(&printer);
	columns_print(&printer.table, out);
	return printer.marks;
}

/* A line with several branches takes a row for each. */
static void add_line(struct printer *printer, const struct annotated_line *line)
{
	const struct annotation *annotation = printer->annotation;
	AUTO_FREE char *text =
		source_file_line(annotation->files[line->key.file], line->key.number);

	for (size_t i = 0; i < max(line->branch_count, 1); i++) {
		struct row row = { 0 };

		if (i < line->branch_count)
			annotation_branch_row(annotation, line->branches[i], &row);
		row.cells[FIELD_COUNT] =
			annotation_runs_cell(annotation, line->runs, line->samples);
		row.cells[FIELD_COUNT].filled = i == 0 && line->has_code && annotation->has_ranges;
		add_samples(printer, i ? 0 : line->samples);
		add_figure(printer, &row, FIELD_COUNT);
		add_figure(printer, &row, FIELD_TAKEN_RATE);
		add_figure(printer, &row, FIELD_MISPREDICTION_RATE);
		columns_take(&printer->table, i ? xstrdup("") : xasprintf("%u", line->key.number));
		add_text(printer, text && !i ? text : "");
	}
}

static unsigned int print_by_line(const struct annotation *annotation, FILE *out)
{
	const struct column columns[] = {
		{ .title = "Samples" },
		{ .title = "Runs", .spare = 1 },
		{ .title = "Taken %" },
		{ .title = field_in(annotation->code_index, FIELD_MISPREDICTION_RATE)->title },
		{ .title = "Line", .style = STYLE_FAINT },
		{ .title = "Source", .left = true, .cut_end = true, .narrowest = 30 },
	};
	struct printer printer = { annotation, { .columns = columns, .count = LENGTH(columns) } };
	const struct annotated_line *last = NULL;

	FOR_EACH(const struct annotated_line, line, &annotation->lines) {
		const struct source_file *file = annotation->files[line->key.file];

		if (!last || last->key.file != line->key.file)
			columns_take_line(&printer.table, 0, STYLE_CYAN,
					  text_printable(file->path));
		else if (file->text && last->key.number + 1 != line->key.number)
			columns_take_line(&printer.table, LENGTH(columns) - 1, STYLE_FAINT,
					  xstrdup("..."));
		add_line(&printer, line);
		add_stops(&printer, LENGTH(columns) - 1, "", &line->stops);
		last = line;
	}
	columns_print(&printer.table, out);
	return printer.marks;
}

static unsigned int print_heading(const struct annotation *annotation, FILE *out)
{
	const struct hot_function *function = annotation->function;
	AUTO_FREE char *name = name_function(&function->location);
	AUTO_FREE char *share = NULL;
	struct row row = { 0 };

	row_set_function(&row, annotation->code_index, function);
	share = cell_text(annotation->code_index, FIELD_SHARE, &row.cells[FIELD_SHARE]);
	print_field(out, "Function", "%s", name);
	print_field(out, "Binary", "%s", function->location.binary->path);
	print_field(out, "Samples", "%s, which is %s of all", GROUPED(function->self), share);
	if (annotation->code_index->profile->window.sampling_config.looks_ahead)
		print_field(out, "Branches", "looked ahead, not recorded%s",
			    annotation->code_index->profile->weight_unit
				    ? "; their counts are weighted"
				    : "");
	for (size_t i = 0; i < annotation->file_count; i++)
		if (annotation->files[i]->newer)
			print_field(out, "Warning",
				    "%s is newer than the binary, so lines may have moved",
				    annotation->files[i]->path);
	return row.cells[FIELD_SHARE].marks;
}

static void print_legend(const struct annotation *annotation, FILE *out)
{
	AUTO_FREE char *legend = xasprintf(
		"Share is a block's part of the function's %s.%s", annotation_measure(annotation),
		code_index_has(annotation->code_index, HAS_CYCLES | HAS_RANGES)
			? " Cycles are an estimate for one run: "
			  "hardware times from one taken branch "
			  "to the next."
			: "");

	print_wrapped(out, terminal_width(out), STYLE_FAINT, legend);
}

void print_annotation(const struct annotation *annotation, bool by_line, FILE *out)
{
	AUTO_JSON json *omissions = json_of_omissions(annotation->code_index, ANNOTATION_WANTS);
	unsigned int marks = print_heading(annotation, out);

	for (size_t i = 0; i < json_object_array_length(annotation->notes); i++)
		json_append(omissions,
			    json_object_get(json_object_array_get_idx(annotation->notes, i)));
	print_estimates_shortage(out, annotation->code_index);
	print_omissions(out, omissions);
	fputc('\n', out);

	by_line &= annotation->lines.count > 0;
	marks |= by_line ? print_by_line(annotation, out) : print_by_instruction(annotation, out);
	fputc('\n', out);
	if (!by_line)
		print_legend(annotation, out);
	print_mark_meanings(out, marks);
}
