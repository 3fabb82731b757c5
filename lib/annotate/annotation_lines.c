/* SPDX-License-Identifier: BSD-2-Clause */
/* Sums a function's instructions by their lines of source. */
#include "lib/annotate/annotation.h"

/* Lines shown before and after each that has code. */
#define CONTEXT 3

/* Missing files that are named. Inlined code can come from dozens, all missing for one reason. */
#define FILES_NOTED 2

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

static void count_line(struct annotation *annotation, struct annotated_line_key key, uint32_t index,
		       bool innermost)
{
	const struct instruction_counts *counts = &annotation->flow.counts[index];
	enum branch_type type = annotation->flow.instructions.items[index].type;
	struct annotated_line *line = dict_put(&annotation->lines, &key);

	if (innermost && is_conditional(type) && outcomes_total(counts->outcomes))
		*APPEND(line->branches, line->branch_count) = index;
	if (line->last_counted == index + 1)
		return;

	line->last_counted = index + 1;
	line->has_code = true;
	line->runs = max(line->runs, outcomes_total(counts->outcomes));
	line->samples += counts->samples;
}

static void add_instruction(struct annotation *annotation, struct source_cache *cache,
			    uint32_t index)
{
	size_t count;
	const struct position_frame *frames = code_reader_frames(
		annotation->code_index->reader, annotation->function->location.binary,
		annotation->flow.instructions.items[index].offset, &count);

	/* The outermost frame goes first, so that the function's own file does too. */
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

void annotate_lines(struct annotation *annotation, struct source_cache *cache)
{
	for (uint32_t i = 0; i < annotation->flow.instructions.count; i++)
		if (!annotation->folded[annotation->flow.counts[i].block])
			add_instruction(annotation, cache, i);
	add_context(annotation);
	dict_sort(&annotation->lines, line_order);
	note_files(annotation);
}
