/* SPDX-License-Identifier: BSD-2-Clause */
/* An annotation as JSON, for `annotate --json` and for the HTML report. */
#include "lib/annotate/annotation.h"
#include "lib/report/cells.h"

static void set_index(json *object, const char *key, uint32_t index)
{
	if (index != NO_ROW)
		json_set_number(object, key, index);
}

static void set_runs(json *object, const char *key, const struct annotation *annotation,
		     struct runs_tally runs, uint64_t samples)
{
	struct cell cell = annotation_runs_cell(annotation, runs, samples);

	json_set_count(object, key, &cell);
	if (cell.marks & MARK_INFERRED)
		json_append(json_get(object, "inferred")
				    ?: json_set(object, "inferred", json_new_list()),
			    json_new_text(key));
}

static void set_stops(json *object, const struct stop_counts *stops)
{
	json *ends = NULL;

	for (size_t i = 0; i < TRACE_END_COUNT; i++) {
		if (!stops->by_end[i])
			continue;
		ends = ends ?: json_set(object, "trace_ends", json_new());
		json_set_number(ends, trace_ends[i].name, stops->by_end[i]);
	}
}

static json *json_of_branch(const struct annotation *annotation, size_t index)
{
	struct row row;
	json *object;

	annotation_branch_row(annotation, index, &row);
	object = json_of_row(annotation->code_index, &row);
	json_set_hex(object, "offset", annotation->flow.instructions.items[index].offset);
	return object;
}

static json *json_of_instruction(const struct annotation *annotation, size_t index)
{
	const struct instruction *instruction = &annotation->flow.instructions.items[index];
	const struct annotated_instruction *annotated = &annotation->instructions[index];
	json *object = json_of_branch(annotation, index), *targets = NULL;
	struct stop_counts stops = { 0 };
	struct row row;

	json_set_nonzero(object, "size", instruction->size);
	json_set_text(object, "text", annotated->text);
	json_set_flag(object, "undecoded", instruction->undecoded);
	if (instruction->has_target)
		json_set_hex(object, "target", instruction->target);
	json_set_nonzero(object, "samples", annotation->flow.counts[index].samples);
	if (annotation->flow.counts[index].runs.weight)
		set_runs(object, "runs", annotation, annotation->flow.counts[index].runs, 0);
	annotation_add_stops(annotation, index, &stops);
	set_stops(object, &stops);

	for (size_t i = 0; annotated->frame && i < annotation->file_count; i++) {
		if (annotation->files[i] != annotated->file)
			continue;
		json_set_number(object, "source", i);
		json_set_number(object, "line", annotated->frame->line);
	}
	for (size_t i = 0; annotation_target_row(annotation, index, i, &row); i++) {
		targets = targets ?: json_set(object, "targets", json_new_list());
		json_append(targets, json_of_row(annotation->code_index, &row));
	}
	return object;
}

static json *json_of_edge(const struct annotation *annotation, const struct flow_edge *edge)
{
	json *object = json_new();

	set_index(object, "block", edge->to);
	json_set_flag(object, "taken", edge->taken);
	if (annotation->has_ranges || edge->runs.weight)
		set_runs(object, "count", annotation, edge->runs, 0);
	return object;
}

static json *json_of_block(const struct annotation *annotation, size_t index)
{
	const struct flow *flow = &annotation->flow;
	const struct flow_block *block = &flow->blocks[index];
	json *object, *list;
	struct row row;

	annotation_block_row(annotation, index, &row);
	object = json_of_row(annotation->code_index, &row);
	if (annotation->folded[index]) {
		json_set_number(object, "folded", block->last - block->first + 1);
		return object;
	}

	json_set_hex(object, "offset", flow->instructions.items[block->first].offset);
	set_index(object, "loop", block->loop);
	list = json_set(object, "instructions", json_new_list());
	for (size_t i = block->first; i <= block->last; i++)
		json_append(list, json_of_instruction(annotation, i));
	list = json_set(object, "successors", json_new_list());
	for (size_t i = 0; i < block->edge_count; i++)
		json_append(list, json_of_edge(annotation, &flow->edges[block->first_edge + i]));
	return object;
}

static json *json_of_loop(const struct annotation *annotation, size_t index)
{
	const struct flow_loop *loop = &annotation->flow.loops[index];
	struct row row;
	json *object;

	annotation_loop_row(annotation, index, &row);
	object = json_of_row(annotation->code_index, &row);
	set_index(object, "header", loop->header);
	set_index(object, "parent", loop->parent);
	return object;
}

static json *json_of_line(const struct annotation *annotation, const struct annotated_line *line)
{
	AUTO_FREE char *text =
		source_file_line(annotation->files[line->key.file], line->key.number);
	json *object = json_new(), *branches = NULL;

	json_set_number(object, "line", line->key.number);
	json_set_text(object, "text", text);
	json_set_nonzero(object, "samples", line->samples);
	if (line->has_code && annotation->has_ranges)
		set_runs(object, "runs", annotation, line->runs, line->samples);
	set_stops(object, &line->stops);
	for (size_t i = 0; i < line->branch_count; i++) {
		branches = branches ?: json_set(object, "branches", json_new_list());
		json_append(branches, json_of_branch(annotation, line->branches[i]));
	}
	return object;
}

static json *json_of_source_files(const struct annotation *annotation)
{
	json *files = json_new_list();

	for (size_t i = 0; i < annotation->file_count; i++) {
		json *file = json_append(files, json_new());

		json_set_text(file, "file", annotation->files[i]->path);
		json_set_flag(file, "has_text", annotation->files[i]->text);
		json_set_flag(file, "newer", annotation->files[i]->newer);
		json_set(file, "lines", json_new_list());
	}
	FOR_EACH(const struct annotated_line, line, &annotation->lines)
		json_append(json_get(json_object_array_get_idx(files, line->key.file), "lines"),
			    json_of_line(annotation, line));
	return files;
}

json *json_of_annotation(const struct annotation *annotation)
{
	const struct flow *flow = &annotation->flow;
	json *object, *list;
	struct row row = { 0 };

	row_set_function(&row, annotation->code_index, annotation->function);
	object = json_of_row(annotation->code_index, &row);
	json_set_hex(object, "offset", flow->start.offset);
	json_set_number(object, "size", annotation->function->location.symbol->size);
	json_set_flag(object, "disassembled", flow->disassembled);
	json_set_text(object, "measure", annotation_measure(annotation));
	json_set(object, "left_out", json_object_get(annotation->notes));

	list = json_set(object, "blocks", json_new_list());
	for (size_t i = 0; i < flow->block_count; i++)
		json_append(list, json_of_block(annotation, i));
	list = json_set(object, "loops", json_new_list());
	for (size_t i = 0; i < flow->loop_count; i++)
		json_append(list, json_of_loop(annotation, i));
	json_set(object, "sources", json_of_source_files(annotation));
	return object;
}
