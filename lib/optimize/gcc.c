/* SPDX-License-Identifier: BSD-2-Clause */
/* The file that gcc's -fauto-profile reads, in its version 2 or 3. Numbers are little-endian. */
#include <endian.h>
#include <math.h>

#include "lib/base/log.h"
#include "lib/optimize/line_tree.h"
#include "lib/optimize/optimizer.h"

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define INDIRECT_CALL_HISTOGRAM 7
#define UNKNOWN_FILE UINT32_MAX
#define MILLION 1000000

/* In version 3, a line that was never seen to run counts as this many times rarer than any other.
 */
#define UNSEEN_RARITY 100

/* The shares of all counts, in millionths, for which the summary says what it takes to be in. */
static const uint32_t cutoffs[] = {
	10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
	800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999
};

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
	uint32_t version;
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
	if (writer->version >= 3)
		write_word(writer, UNKNOWN_FILE);
}

static uint32_t name_number(const struct writer *writer, uint32_t function)
{
	return dict_find(&writer->names, &function) + 1;
}

/*
 * gcc 16 reads 0 as "unknown". It would give such a block whatever is missing from its neighbours'
 * counts, and keep its guesses for every case of a switch that has some such cases.
 */
static uint64_t count_in_file(const struct writer *writer, double count)
{
	return writer->version >= 3 ? max(round_count(count * UNSEEN_RARITY), 1)
				    : round_count(count);
}

/* A function that ran was entered, even if no trace saw that. gcc 16 scales its guesses by this. */
static uint64_t entries_of(const struct writer *writer, const struct instance *function)
{
	return count_in_file(writer, fmax(function->entries, writer->version >= 3));
}

/* Writes a line with its indirect targets, and gives the row after them. */
static uint32_t write_line(const struct writer *writer, uint32_t row)
{
	const struct line_count *lines = writer->tree->lines.rows, *line = &lines[row];
	uint32_t end = row + 1;

	while (end < writer->tree->lines.count && lines[end].key.target != NO_ROW)
		end++;

	write_word(writer, line->key.position);
	write_word(writer, end - row - 1);
	write_counter(writer, count_in_file(writer, line->count));
	for (const struct line_count *target = line + 1; target < lines + end; target++) {
		write_word(writer, INDIRECT_CALL_HISTOGRAM);
		write_counter(writer, name_number(writer, target->key.target));
		write_counter(writer, count_in_file(writer, target->count));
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
			write_counter(writer, entries_of(writer, instance));
		else
			write_word(writer, instance->key.position);
		if (instance->key.outer == NO_ROW && writer->version >= 3)
			write_counter(writer, 0); /* when the function first ran is not known */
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
	int order = compare_numbers(a->instance, b->instance)
			    ?: compare_numbers(a->position, b->position);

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

/* Writes each cutoff with the lowest count that is needed to reach it, and how many that makes. */
static void write_cutoffs(const struct writer *writer, const uint64_t *ascending, size_t count,
			  double sum)
{
	double reached = 0;
	size_t taken = 0;

	write_counter(writer, LENGTH(cutoffs));
	for (size_t i = 0; i < LENGTH(cutoffs); i++) {
		while (taken < count && (!taken || reached < sum * cutoffs[i] / MILLION))
			reached += (double)ascending[count - ++taken];
		write_word(writer, cutoffs[i]);
		write_counter(writer, ascending[count - taken]);
		write_counter(writer, taken);
	}
}

/* gcc 16 takes its threshold for hot code from the summary. */
static void write_summary(const struct writer *writer)
{
	const struct line_tree *tree = writer->tree;
	AUTO_FREE uint64_t *counts = allocate(tree->lines.count, sizeof(*counts));
	uint64_t most_entries = 0;
	size_t count = 0;
	double sum = 0;

	FOR_EACH(const struct line_count, line, &tree->lines) {
		if (line->key.target == NO_ROW) {
			counts[count] = count_in_file(writer, line->count);
			sum += (double)counts[count++];
		}
	}
	sort_array(counts, count, sizeof(*counts), address_order);
	FOR_EACH(const struct instance, instance, &tree->instances)
		if (instance->key.outer == NO_ROW)
			most_entries = max(most_entries, entries_of(writer, instance));

	write_word(writer, TAG_SUMMARY);
	write_counter(writer, round_count(sum));
	write_counter(writer, counts[count - 1]);
	write_counter(writer, most_entries);
	write_counter(writer, count);
	write_counter(writer, writer->children[tree->instances.count].copies);
	write_cutoffs(writer, counts, count, sum);
}

static void write_names(const struct writer *writer, const struct origins *origins)
{
	write_word(writer, TAG_NAMES);
	write_word(writer, 0);
	if (writer->version >= 3)
		write_word(writer, 0); /* the number of files' names */
	write_word(writer, writer->names.count + 1);
	write_name(writer, "");
	FOR_EACH(const uint32_t, function, &writer->names)
		write_name(writer, origin_name(origins, *function));
}

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	uint32_t gcc = input->reader.kind == COMPILER_GCC ? input->reader.version : 0;
	struct line_tree_form form = {
		/* Each release numbers the discriminators in its own way. */
		.discriminators = gcc >= GCC_WITH_DISCRIMINATORS && gcc == input->compiler.version,
		.repeats_copies = gcc < GCC_REWRITTEN,
		.omits_implied_lines = gcc >= GCC_REWRITTEN,
	};
	AUTO_LINE_TREE struct line_tree tree =
		line_tree_of(input->subject, input->weighted, input->origins, form);
	AUTO_FREE struct children *children = allocate(tree.instances.count + 1, sizeof(*children));
	struct writer writer = { &tree, children, .names = DICT_OF(struct { uint32_t key; }),
				 .out = out, .version = gcc >= GCC_REWRITTEN ? 3 : 2 };

	if (!tree.lines.count)
		return fail(-ENODATA,
			    "no function of %s that ran has both a symbol and source lines",
			    input->subject->path);

	dict_sort(&tree.lines, line_order);
	index_tree(&writer);

	write_word(&writer, MAGIC);
	write_word(&writer, writer.version);
	write_word(&writer, 0);
	if (writer.version >= 3)
		write_summary(&writer);
	write_names(&writer, input->origins);
	begin_section(&writer, TAG_FUNCTIONS, children[tree.instances.count].copies);
	write_instances(&writer, &children[tree.instances.count]);
	begin_section(&writer, TAG_MODULES, 0);

	dict_clear(&writer.names);
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	uint32_t version = input->reader.kind == COMPILER_GCC ? input->reader.version : 0;
	AUTO_FREE char *flags = compiler_flags((struct compiler){ COMPILER_GCC, version },
					       input->subject, files->output);

	if (input->compiler.kind == COMPILER_CLANG)
		log_warning("clang built the hot code of %s; for clang, use --format llvm",
			    input->subject->path);
	log_info("next: gcc -O2 %s ...", flags);
}

const struct optimizer gcc_optimizer = {
	.format = "gcc",
	.tool = "gcc",
	.needs_dwarf = true,
	.write = write_profile,
	.advise = advise,
};
