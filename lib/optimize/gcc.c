/* SPDX-License-Identifier: BSD-2-Clause */
/* The file that gcc's -fauto-profile reads, in its version 2. Numbers are little-endian. */
#include <endian.h>

#include "lib/base/log.h"
#include "lib/optimize/line_tree.h"
#include "lib/optimize/optimizer.h"

#define MAGIC 0x67636461
#define FORMAT_VERSION 2
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define INDIRECT_CALL_HISTOGRAM 7
#define LINE_SHIFT 16 /* the low bits are a discriminator, which gcc 12 ignores */

/* An instance's lines are adjacent rows; its inlined copies are a list. */
struct children {
	uint32_t first_line;
	uint32_t lines;
	uint32_t first_copy;
	uint32_t copies;
	uint32_t next_copy;
};

struct writer {
	const struct line_tree *tree;
	struct children *children; /* by instance; and last, those of the file itself */
	struct dict names; /* the functions named; each one's number in the file is its row + 1 */
	FILE *out;
};

static void write_word(const struct writer *writer, uint32_t word)
{
	word = htole32(word);
	fwrite(&word, sizeof(word), 1, writer->out);
}

static void write_counter(const struct writer *writer, uint64_t counter)
{
	write_word(writer, (uint32_t)counter);
	write_word(writer, counter >> 32);
}

/* The section's length is written as 0, as gcc skips it. */
static void begin_section(const struct writer *writer, uint32_t tag, uint32_t count)
{
	write_word(writer, tag);
	write_word(writer, 0);
	write_word(writer, count);
}

/* gcc 12 wants the length in bytes, with the NUL, and no padding. */
static void write_name(const struct writer *writer, const char *name)
{
	write_word(writer, strlen(name) + 1);
	fwrite(name, strlen(name) + 1, 1, writer->out);
}

static uint32_t name_number(const struct writer *writer, uint32_t function)
{
	return dict_find(&writer->names, &function) + 1;
}

/* Writes a line with its indirect targets, and gives the row after them. */
static uint32_t write_line(const struct writer *writer, uint32_t row)
{
	const struct line_count *lines = writer->tree->lines.rows, *line = &lines[row];
	uint32_t end = row + 1;

	while (end < writer->tree->lines.count && lines[end].key.target != NO_ROW)
		end++;

	write_word(writer, line->key.line << LINE_SHIFT);
	write_word(writer, end - row - 1);
	write_counter(writer, round_count(line->count));
	for (const struct line_count *target = line + 1; target < lines + end; target++) {
		write_word(writer, INDIRECT_CALL_HISTOGRAM);
		write_counter(writer, name_number(writer, target->key.target));
		write_counter(writer, round_count(target->count));
	}
	return end;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINE_FRAMES */
static void write_instances(const struct writer *writer, const struct children *parent)
{
	uint32_t number = parent->first_copy;

	for (uint32_t i = 0; i < parent->copies; i++, number = writer->children[number].next_copy) {
		const struct instance *instance = dict_row(&writer->tree->instances, number);
		const struct children *children = &writer->children[number];

		if (instance->key.outer == NO_ROW)
			write_counter(writer, round_count(instance->entries));
		else
			write_word(writer, instance->key.line << LINE_SHIFT);
		write_word(writer, name_number(writer, instance->key.function));
		write_word(writer, children->lines);
		write_word(writer, children->copies);
		for (uint32_t line = 0, row = children->first_line; line < children->lines; line++)
			row = write_line(writer, row);
		write_instances(writer, children);
	}
}

/* A line's own count comes before its targets. */
static int line_order(const void *left, const void *right)
{
	const struct line_count_key *a = left, *b = right;
	int order = compare_numbers(a->instance, b->instance) ?: compare_numbers(a->line, b->line);

	return order ?: compare_numbers((uint32_t)(a->target + 1), (uint32_t)(b->target + 1));
}

static void index_tree(struct writer *writer)
{
	const struct line_tree *tree = writer->tree;

	for (uint32_t i = tree->instances.count; i-- > 0;) {
		const struct instance_key *key = dict_row(&tree->instances, i);
		struct children *parent = &writer->children[min(key->outer, tree->instances.count)];

		writer->children[i].next_copy = parent->first_copy;
		parent->first_copy = i;
		parent->copies++;
		dict_add(&writer->names, &key->function);
	}

	FOR_EACH(const struct line_count, line, &tree->lines) {
		struct children *children = &writer->children[line->key.instance];

		if (line->key.target != NO_ROW)
			dict_add(&writer->names, &line->key.target);
		else if (!children->lines++)
			children->first_line = dict_number(&tree->lines, line);
	}
}

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	AUTO_LINE_TREE struct line_tree tree =
		line_tree_of(input->subject, input->weighted, input->origins);
	AUTO_FREE struct children *children = allocate(tree.instances.count + 1, sizeof(*children));
	struct writer writer = { &tree, children, .names = DICT_OF(struct { uint32_t key; }),
				 .out = out };

	if (!tree.lines.count)
		return fail(-ENODATA,
			    "no function of %s that ran has both a symbol and source lines",
			    input->subject->path);

	dict_sort(&tree.lines, line_order);
	index_tree(&writer);

	write_word(&writer, MAGIC);
	write_word(&writer, FORMAT_VERSION);
	write_word(&writer, 0);
	begin_section(&writer, TAG_NAMES, writer.names.count + 1);
	write_name(&writer, "");
	FOR_EACH(const uint32_t, function, &writer.names)
		write_name(&writer, origin_name(input->origins, *function));
	begin_section(&writer, TAG_FUNCTIONS, children[tree.instances.count].copies);
	write_instances(&writer, &children[tree.instances.count]);
	begin_section(&writer, TAG_MODULES, 0);

	dict_clear(&writer.names);
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	if (subject_mentions_compiler(input->subject, "clang version"))
		log_warning("clang built some or all of %s; for that code, use --format llvm",
			    input->subject->path);
	log_info("next: gcc -O2 -g -fauto-profile=%s ...", files->output);
}

const struct optimizer gcc_optimizer = {
	.format = "gcc",
	.needs_dwarf = true,
	.write = write_profile,
	.advise = advise,
};
