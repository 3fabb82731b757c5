/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/annotate/annotation.h"

#include "lib/analysis/names.h"
#include "lib/code/resolve.h"
#include "lib/report/estimates.h"
#include "lib/symbols/functions.h"

/* Longer stretches of unseen instructions are folded. Samples leave wider gaps than ranges. */
#define LONGEST_GAP_IN_RANGES 4
#define LONGEST_GAP_IN_SAMPLES 40

/* How many lines of source are shown before and after each line that has code. */
#define CONTEXT 3

/* The most missing files that a note names. Inlining can bring dozens, missing for one reason. */
#define FILES_NOTED 2

/* Looks up the branch targets in the binary, as the profile names only what was sampled. */
static struct functions find_targets(const struct annotation *annotation)
{
	const struct binary *binary = annotation->function->location.binary;
	const struct instructions *instructions = &annotation->flow.instructions;
	const struct binary_files *files =
		code_reader_files(annotation->code_index->reader, binary);
	AUTO_FREE uint64_t *addresses = NULL;
	size_t count = 0;
	uint64_t address;

	for (size_t i = 0; i < instructions->count; i++)
		if (instructions->items[i].has_target &&
		    binary_address_of(binary, instructions->items[i].target, &address))
			*APPEND(addresses, count) = address;
	sort_array(addresses, count, sizeof(*addresses), address_order);
	return count ? functions_find(files->code, files->debug, addresses, count)
		     : (struct functions){ 0 };
}

static char *name_target(const struct annotation *annotation, const struct functions *known,
			 uint64_t offset)
{
	struct location target = annotation->function->location;
	const struct symbol *own = target.symbol;
	struct symbol found;
	uint64_t address;

	if (offset > own->offset && offset - own->offset < own->size)
		return xasprintf("+0x%" PRIx64, offset - own->offset);

	target.offset = offset;
	target.symbol = binary_symbol_at(target.binary, offset);
	if (target.symbol || !binary_address_of(target.binary, offset, &address))
		return brief_address(&target);
	for (size_t i = 0; i < known->count; i++) {
		const struct function *function = &known->items[i];

		if (address - function->address < function->size) {
			found = (struct symbol){ offset - (address - function->address),
						 function->size, function->name };
			target.symbol = &found;
		}
	}
	return brief_address(&target);
}

/* Describes a branch whose code was not found, by where it was seen to go. */
static char *describe_observed(const struct annotation *annotation, size_t index)
{
	const struct departures *departures = &annotation->flow.counts[index].departures;
	const struct hot_branch *branch = departures->items;
	const struct symbol *own = annotation->function->location.symbol;
	AUTO_FREE char *target = NULL;

	if (!departures->count)
		return xstrdup("");
	if (departures->count == 1 && !is_return(branch->type)) {
		struct location to = branch_locate(annotation->code_index->profile, branch).to;

		target = to.symbol == own && to.offset != own->offset
				 ? xasprintf("+0x%" PRIx64, to.offset - own->offset)
				 : brief_address(&to);
	}
	return xasprintf("(%s%s)%s%s", branch_type_names[branch->type] ?: "branch",
			 branch->type_inferred ? "?" : "", target ? " " : "", target ?: "");
}

static void describe_instructions(struct annotation *annotation)
{
	AUTO_FUNCTIONS struct functions known = find_targets(annotation);

	for (size_t i = 0; i < annotation->flow.instructions.count; i++) {
		const struct instruction *instruction = &annotation->flow.instructions.items[i];
		char **text = &annotation->instructions[i].text;
		AUTO_FREE char *target = NULL;

		if (instruction->has_target)
			target = name_target(annotation, &known, instruction->target);
		if (!instruction->text)
			*text = describe_observed(annotation, i);
		else
			*text = target ? xasprintf("%s %s", instruction->text, target)
				       : xstrdup(instruction->text);
	}
}

static bool was_seen(const struct flow *flow, const struct flow_block *block)
{
	for (uint32_t i = block->first; i <= block->last; i++)
		if (flow->counts[i].point)
			return true;
	return block->runs.weight;
}

static void fold_gaps(struct annotation *annotation)
{
	const struct flow *flow = &annotation->flow;
	size_t longest = annotation->has_ranges ? LONGEST_GAP_IN_RANGES : LONGEST_GAP_IN_SAMPLES;

	for (size_t first = 0, next; first < flow->block_count; first = next + 1) {
		for (next = first;
		     next < flow->block_count && !was_seen(flow, &flow->blocks[next]);)
			next++;
		if (next > first &&
		    flow->blocks[next - 1].last - flow->blocks[first].first >= longest)
			memset(&annotation->folded[first], true, next - first);
	}
}

/* Whether blocks are weighed by samples, for lack of ranges, or of both the code and cycles. */
static bool is_weighed_by_samples(const struct annotation *annotation)
{
	return !annotation->has_ranges || (!annotation->flow.disassembled &&
					   !code_index_has(annotation->code_index, HAS_CYCLES));
}

const char *annotation_measure(const struct annotation *annotation)
{
	if (is_weighed_by_samples(annotation))
		return "samples";
	return code_index_has(annotation->code_index, HAS_CYCLES) ? "cycles"
								  : "executed instructions";
}

static double weight_of(const struct annotation *annotation, const struct flow_block *block)
{
	if (is_weighed_by_samples(annotation))
		return (double)block->samples;
	return code_index_has(annotation->code_index, HAS_CYCLES)
		       ? block->cycles
		       : block->executed /
				 (double)max(annotation->code_index->profile->weight_unit, 1);
}

static void note_missing_code(struct annotation *annotation)
{
	const struct location *location = &annotation->function->location;
	const struct binary_files *files =
		code_reader_files(annotation->code_index->reader, location->binary);
	const char *why = "the binary was not found, or has changed; --symbols says where it is";

	if (!binary_has_file(location->binary) || streq(location->binary->path, VDSO_PATH))
		why = "this code is in no file";
	else if (files->code && location->symbol->size > MAX_FUNCTION_SIZE)
		why = "the function is over 2 MiB";
	else if (files->code)
		why = "the binary is not for x86-64, arm64 or ppc64";
	json_append(annotation->notes, json_take_text(xasprintf("disassembly, as %s", why)));
}

static uint32_t add_file(struct annotation *annotation, struct source_cache *cache,
			 const char *path)
{
	const struct binary *binary = annotation->function->location.binary;

	for (uint32_t i = 0; i < annotation->file_count; i++)
		if (streq(annotation->files[i]->path, path))
			return i;
	*APPEND(annotation->files, annotation->file_count) = source_cache_read(
		cache, path, code_reader_files(annotation->code_index->reader, binary)->debug);
	return annotation->file_count - 1;
}

void annotation_add_stops(const struct annotation *annotation, size_t instruction,
			  struct stop_counts *into)
{
	const struct instruction_counts *counts = &annotation->flow.counts[instruction];

	for (size_t i = 0; i < counts->stop_count; i++)
		into->by_end[counts->stops[i].key.end] += counts->stops[i].count;
}

static bool has_outcomes(const struct instruction_counts *counts)
{
	return outcomes_total(counts->outcomes) || counts->inferred_taken ||
	       counts->inferred_not_taken;
}

static void count_line(struct annotation *annotation, struct annotated_line_key key, uint32_t index,
		       bool innermost)
{
	const struct instruction_counts *counts = &annotation->flow.counts[index];
	enum branch_type type = annotation->flow.instructions.items[index].type;
	struct annotated_line *line = dict_put(&annotation->lines, &key);
	bool is_estimated = counts->point &&
			    code_index_estimate_at(annotation->code_index, &counts->point->site);

	if (innermost && (is_conditional(type) || is_estimated) && has_outcomes(counts))
		*APPEND(line->branches, line->branch_count) = index;
	if (innermost)
		annotation_add_stops(annotation, index, &line->stops);
	if (line->last_counted == index + 1)
		return;

	line->last_counted = index + 1;
	line->has_code = true;
	line->runs = tally_max(line->runs, counts->runs);
	line->samples += counts->samples;
}

static void add_instruction(struct annotation *annotation, struct source_cache *cache,
			    uint32_t index)
{
	size_t count;
	const struct position_frame *frames = code_reader_frames(
		annotation->code_index->reader, annotation->function->location.binary,
		annotation->flow.instructions.items[index].offset, &count);

	/* Take the outermost frame first, so that the function's own file is listed first. */
	for (size_t i = count; i-- > 0;) {
		struct annotated_line_key key = { .number = frames[i].line };

		if (!frames[i].file || !*frames[i].file || !frames[i].line)
			continue;
		key.file = add_file(annotation, cache, frames[i].file);
		count_line(annotation, key, index, i == 0);
		annotation->instructions[index].frame = &frames[i];
		annotation->instructions[index].file = annotation->files[key.file];
	}
}

static void add_context(struct annotation *annotation)
{
	for (uint32_t i = 0, count = annotation->lines.count; i < count; i++) {
		struct annotated_line_key key =
			*(struct annotated_line_key *)dict_row(&annotation->lines, i);
		uint64_t last = min((uint64_t)key.number + CONTEXT,
				    annotation->files[key.file]->line_count);

		for (key.number -= min(CONTEXT, key.number - 1); key.number <= last; key.number++)
			dict_add(&annotation->lines, &key);
	}
}

static int line_order(const void *left, const void *right)
{
	const struct annotated_line_key *a = left, *b = right;

	return compare_numbers(a->file, b->file) ?: compare_numbers(a->number, b->number);
}

static void note_files(struct annotation *annotation)
{
	json *notes = annotation->notes;
	size_t missing = 0;

	for (size_t i = 0; i < annotation->file_count; i++) {
		const struct source_file *file = annotation->files[i];

		if (file->problem && missing++ < FILES_NOTED)
			json_append(notes, json_take_text(xasprintf("source, as %s %s", file->path,
								    file->problem)));
	}
	if (missing > FILES_NOTED)
		json_append(notes, json_take_text(xasprintf("the source of %zu more files",
							    missing - FILES_NOTED)));
	if (!annotation->file_count && annotation->flow.disassembled)
		json_append(notes, json_new_text("source, as no debug information was found; build "
						 "with -g, or give --symbols"));
}

/* Sums the function's instructions by their lines of source. */
static void annotate_lines(struct annotation *annotation, struct source_cache *cache)
{
	for (uint32_t i = 0; i < annotation->flow.instructions.count; i++)
		if (!annotation->folded[annotation->flow.counts[i].block])
			add_instruction(annotation, cache, i);
	add_context(annotation);
	dict_sort(&annotation->lines, line_order);
	note_files(annotation);
}

struct annotation annotate(const struct code_index *code_index, struct source_cache *cache,
			   const struct hot_function *function, bool all)
{
	struct annotation annotation = {
		.code_index = code_index,
		.function = function,
		.flow = flow_of_function(code_index, function->location.binary,
					 function->location.symbol),
		.lines = DICT_OF(struct annotated_line),
		.notes = json_new_list(),
	};

	find_loops(&annotation.flow, code_index);
	if (code_index_has(code_index, HAS_ESTIMATES))
		annotation.trip_counts =
			trip_counts_of_flow(code_index->estimates->loops, &annotation.flow);
	annotation.instructions =
		allocate(annotation.flow.instructions.count + 1, sizeof(*annotation.instructions));
	annotation.folded = allocate(annotation.flow.block_count + 1, sizeof(bool));
	for (size_t i = 0; i < annotation.flow.block_count; i++)
		annotation.has_ranges |= annotation.flow.blocks[i].runs.weight > 0;
	for (size_t i = 0; i < annotation.flow.block_count; i++)
		annotation.total_weight += weight_of(&annotation, &annotation.flow.blocks[i]);
	if (!all)
		fold_gaps(&annotation);
	if (!annotation.flow.disassembled)
		note_missing_code(&annotation);
	describe_instructions(&annotation);
	annotate_lines(&annotation, cache);
	return annotation;
}

void annotation_clear(struct annotation *annotation)
{
	for (size_t i = 0; i < annotation->flow.instructions.count; i++)
		free(annotation->instructions[i].text);
	FOR_EACH(struct annotated_line, line, &annotation->lines)
		free(line->branches);
	dict_clear(&annotation->lines);
	flow_clear(&annotation->flow);
	json_object_put(annotation->notes);
	free(annotation->instructions);
	free(annotation->folded);
	free(annotation->trip_counts);
	free(annotation->files);
}

/* Cells hold integers, so estimates are kept in thousandths. */
static struct cell cell_of_estimate(const struct code_index *code_index, double part, double whole,
				    uint64_t observations)
{
	return cell_of_share(code_index, (uint64_t)(1000 * part + 0.5),
			     (uint64_t)(1000 * whole + 0.5), observations);
}

struct cell annotation_runs_cell(const struct annotation *annotation, struct runs_tally runs,
				 uint64_t samples)
{
	struct cell cell = cell_of_runs(annotation->code_index, runs);

	cell.whole = runs.weight || !samples;
	return cell;
}

void annotation_block_row(const struct annotation *annotation, size_t index, struct row *row)
{
	const struct flow_block *block = &annotation->flow.blocks[index];
	const struct code_index *code_index = annotation->code_index;

	*row = (struct row){ 0 };
	if (!was_seen(&annotation->flow, block))
		return;

	row->cells[FIELD_SHARE] = cell_of_estimate(
		code_index, weight_of(annotation, block), annotation->total_weight,
		is_weighed_by_samples(annotation) ? block->samples : block->runs.count);
	row->cells[FIELD_SAMPLES] = cell_of_count(block->samples);
	if (annotation->has_ranges)
		row->cells[FIELD_COUNT] =
			annotation_runs_cell(annotation, block->runs, block->samples);
	if (!is_weighed_by_samples(annotation) && !row->cells[FIELD_COUNT].whole)
		row->cells[FIELD_SHARE].whole = 0;
	if (!is_weighed_by_samples(annotation) && tally_is_inferred(block->runs))
		row->cells[FIELD_SHARE].marks = MARK_INFERRED;
	row->cells[FIELD_MEAN_CYCLES] = cell_of_estimate(code_index, block->mean_cycles,
							 block->cycles > 0, block->runs.count);
}

/* Adds the outcomes that were inferred to those that the row has. */
static void add_inferred_outcomes(struct row *row, const struct code_index *code_index,
				  const struct instruction_counts *counts)
{
	uint64_t inferred = counts->inferred_taken + counts->inferred_not_taken;
	struct runs_tally all = { outcomes_total(counts->outcomes),
				  outcomes_weight(counts->outcomes) + inferred, inferred };

	if (!tally_is_inferred(all))
		return;
	row->cells[FIELD_NOT_TAKEN] =
		cell_of_runs(code_index, (struct runs_tally){ counts->outcomes.not_taken,
							      counts->outcomes.not_taken_weight +
								      counts->inferred_not_taken,
							      counts->inferred_not_taken });
	row->cells[FIELD_TAKEN_RATE] =
		cell_of_weights(code_index, counts->outcomes.taken_weight + counts->inferred_taken,
				all.weight, all.count);
	row->cells[FIELD_TAKEN_RATE].marks = MARK_INFERRED;
}

void annotation_branch_row(const struct annotation *annotation, size_t index, struct row *row)
{
	const struct instruction_counts *counts = &annotation->flow.counts[index];
	enum branch_type type = annotation->flow.instructions.items[index].type;
	bool conditional = is_conditional(type) ||
			   (!annotation->flow.disassembled && counts->departures.count &&
			    may_be_conditional(counts->departures.items));

	*row = (struct row){ 0 };
	if (type)
		row->cells[FIELD_TYPE] = cell_of_count(type);
	if (counts->departures.count || (conditional && counts->outcomes.not_taken))
		row_set_edge_counts(row, annotation->code_index, &counts->departures.sum);
	if (conditional && outcomes_total(counts->outcomes))
		row_set_outcomes(row, annotation->code_index, counts->outcomes);
	if (conditional)
		add_inferred_outcomes(row, annotation->code_index, counts);
	if (counts->point)
		row_set_estimate(row, annotation->code_index, &counts->point->site);
}

void annotation_loop_row(const struct annotation *annotation, size_t loop, struct row *row)
{
	*row = (struct row){ 0 };
	row_set_loop(row, annotation->code_index, &annotation->flow.loops[loop]);
	if (annotation->trip_counts)
		row_set_trip_counts(row, &annotation->trip_counts[loop]);
}

bool annotation_target_row(const struct annotation *annotation, size_t index, size_t target,
			   struct row *row)
{
	const struct departures *departures = &annotation->flow.counts[index].departures;
	enum branch_type type = annotation->flow.instructions.items[index].type;

	*row = (struct row){ 0 };
	if (target >= departures->count ||
	    (type != BRANCH_INDIRECT_CALL && type != BRANCH_INDIRECT_JUMP))
		return false;
	row_set_target(row, annotation->code_index, departures, target);
	return true;
}
