/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/line_tree.h"

#include <math.h>

#include "lib/code/disassembler.h"

/*
 * An indirect call's targets are written only if it has this share of its line's count. Below that,
 * an earlier build has probably made the usual target a direct call, and gcc would mistake the most
 * frequent of the rest for it.
 */
#define MIN_INDIRECT_SHARE 0.5

struct builder {
	const struct subject *subject;
	struct origins *origins;
	struct line_tree_form form;
	struct disassembler *disassembler; /* NULL unless implied lines are to be found */
	struct dict levels;
	struct dict entries; /* rows of struct range_level, by function address */
	struct line_tree sum;
};

static struct line_tree empty_tree(void)
{
	return (struct line_tree){ DICT_OF(struct instance), DICT_OF(struct line_count) };
}

void line_tree_clear(struct line_tree *tree)
{
	dict_clear(&tree->instances);
	dict_clear(&tree->lines);
}

static struct instance *instance_at(const struct line_tree *tree, uint32_t number)
{
	return dict_row(&tree->instances, number);
}

static double *count_at(struct line_tree *tree, uint32_t instance, uint32_t position,
			uint32_t target)
{
	struct line_count_key key = { instance, position, target };

	return &((struct line_count *)dict_put(&tree->lines, &key))->count;
}

static uint32_t position_of(const struct builder *builder, uint32_t origin)
{
	struct origin_key key = origin_get(builder->origins, origin);
	uint32_t discriminator = builder->form.discriminators ? (uint16_t)key.discriminator : 0;

	return key.line << DISCRIMINATOR_BITS | discriminator;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINE_FRAMES */
static uint32_t instance_of(struct line_tree *tree, const struct builder *builder, uint32_t origin)
{
	struct origin_key own = origin_get(builder->origins, origin);
	struct instance_key key = { NO_ROW, 0, own.function };

	if (own.outer != NO_ROW) {
		key.outer = instance_of(tree, builder, own.outer);
		key.position = position_of(builder, own.outer);
	}
	return dict_add(&tree->instances, &key);
}

/* The highest level within a stretch, or at an empty one. */
static double level_in(const struct dict *levels, const struct stretch *stretch)
{
	const struct range_level *level = levels->rows;
	size_t next = FIRST_FROM(level, levels->count, stretch->start + 1);
	double count = next ? level[next - 1].count : 0;

	for (; next < levels->count && level[next].key < stretch->end; next++)
		count = fmax(count, level[next].count);
	return count;
}

static struct line_count *line_of(struct line_tree *tree, const struct builder *builder,
				  uint32_t origin)
{
	struct line_count_key key = { instance_of(tree, builder, origin),
				      position_of(builder, origin), NO_ROW };

	return dict_put(&tree->lines, &key);
}

/*
 * A line ran as often as its most frequent statement. Its other instructions may have been hoisted
 * out of a rare block, and count only if it has no statement. A line that never ran gets a 0.
 */
static void count_lines(const struct builder *builder, const struct function *function,
			struct line_tree *tree)
{
	const struct stretches *stretches = origins_stretches(builder->origins, function);
	uint32_t settled = 0;

	for (int statements = 1; statements >= 0; statements--) {
		for (size_t i = 0; i < stretches->count; i++) {
			const struct stretch *stretch = &stretches->items[i];
			struct line_count *line;

			if (stretch->statement != statements)
				continue;
			line = line_of(tree, builder, stretch->origin);
			line->has_statement |= statements;
			if (dict_number(&tree->lines, line) >= settled)
				line->count =
					fmax(line->count, level_in(&builder->levels, stretch));
		}
		settled = tree->lines.count;
	}
}

/* The address of the branch that ends an address's block, if it has a choice of ways; else 0. */
static uint64_t decision_after(const struct instructions *code, const struct segment *span,
			       uint64_t address)
{
	size_t i = instructions_from(code, address - span->address + span->offset);

	while (i < code->count && !ends_block(&code->items[i]))
		i++;
	if (i == code->count ||
	    (!is_conditional(code->items[i].type) && code->items[i].type != BRANCH_INDIRECT_JUMP))
		return 0;
	return code->items[i].offset - span->offset + span->address;
}

static bool is_implied_by(const struct builder *builder, const struct stretch *stretch,
			  uint64_t decision)
{
	uint32_t origin = decision ? origin_at(builder->origins, decision) : NO_ROW;
	struct origin_key own = origin_get(builder->origins, stretch->origin), other;

	if (origin == NO_ROW || origin == stretch->origin)
		return false;
	other = origin_get(builder->origins, origin);
	return own.outer == other.outer && own.function == other.function &&
	       level_in(&builder->levels, stretch) ==
		       level_in(&builder->levels, &(struct stretch){ decision, decision });
}

static bool holds_a_branch(const struct instructions *code, const struct segment *span,
			   const struct stretch *stretch)
{
	uint64_t end = stretch->end - span->address + span->offset;

	for (size_t i = instructions_from(code, stretch->start - span->address + span->offset);
	     i < code->count && code->items[i].offset < end; i++)
		if (ends_block(&code->items[i]) || is_call(code->items[i].type))
			return true;
	return false;
}

/*
 * A line is implied if all of its code that ran is. So is one with neither a statement nor a
 * branch, whose code may have been merged with that of other paths.
 */
static void mark_implied_lines(const struct builder *builder, const struct function *function,
			       struct line_tree *tree)
{
	const struct stretches *stretches = origins_stretches(builder->origins, function);
	struct segment span = { .address = function->address, .size = function->size };
	struct instructions code;

	if (!builder->disassembler ||
	    !binary_offset_of(&builder->subject->binary, function->address, &span.offset))
		return;

	code = disassemble(builder->disassembler, &span, &(struct offsets){ 0 });
	FOR_EACH(struct line_count, line, &tree->lines)
		line->is_implied = line->count > 0;
	for (size_t i = 0; i < stretches->count; i++) {
		const struct stretch *stretch = &stretches->items[i];
		struct line_count *line = line_of(tree, builder, stretch->origin);

		if (level_in(&builder->levels, stretch) > 0 &&
		    (line->has_statement || holds_a_branch(&code, &span, stretch)) &&
		    !is_implied_by(builder, stretch, decision_after(&code, &span, stretch->start)))
			line->is_implied = false;
	}
	instructions_clear(&code);
}

/* The outermost function at an address, or NO_ROW. */
static uint32_t function_at(struct origins *origins, uint64_t address)
{
	uint32_t function = NO_ROW;

	for (uint32_t origin = origin_at(origins, address); origin != NO_ROW;
	     origin = origin_get(origins, origin).outer)
		function = origin_get(origins, origin).function;
	return function;
}

static bool enters_a_function(const struct subject *subject, const struct weighted_count *edge)
{
	uint64_t to = edge->key.second;

	return to && edge->key.arrival != ARRIVAL_RETURN &&
	       subject_function_at(subject, to).address == to;
}

static double calls_from(const struct dict *edges, uint64_t address)
{
	const struct weighted_count *edge = edges->rows;
	double count = 0;

	for (size_t i = FIRST_FROM(edge, edges->count, address);
	     i < edges->count && edge[i].key.first == address; i++)
		count += edge[i].count;
	return count;
}

static bool has_target(const struct builder *builder, const struct weighted_count *edge)
{
	return edge->key.arrival == ARRIVAL_INDIRECT ||
	       (builder->form.direct_calls && edge->key.arrival == ARRIVAL_OTHER);
}

static void count_targets(const struct builder *builder, const struct dict *edges,
			  const struct function *function, struct line_tree *tree)
{
	const struct weighted_count *edge = edges->rows;

	for (size_t i = FIRST_FROM(edge, edges->count, function->address);
	     i < edges->count && edge[i].key.first - function->address < function->size; i++) {
		struct line_count *line;
		uint32_t origin, target;

		if (!has_target(builder, &edge[i]) ||
		    !enters_a_function(builder->subject, &edge[i]))
			continue;
		origin = origin_at(builder->origins, edge[i].key.first);
		target = function_at(builder->origins, edge[i].key.second);
		if (origin == NO_ROW || target == NO_ROW)
			continue;

		line = line_of(tree, builder, origin);
		line->is_implied = false;
		if (builder->form.direct_calls ||
		    calls_from(edges, edge[i].key.first) >= MIN_INDIRECT_SHARE * line->count)
			*count_at(tree, line->key.instance, line->key.position, target) +=
				edge[i].count;
	}
}

/* Estimates each inlined copy's entries from its first line, since no branch marks its entry. */
static void estimate_entries(struct line_tree *tree)
{
	AUTO_FREE uint32_t *first = allocate(tree->instances.count, sizeof(*first));

	memset(first, 0xff, tree->instances.count * sizeof(*first));
	FOR_EACH(const struct line_count, line, &tree->lines) {
		if (line->key.target == NO_ROW && line->key.position < first[line->key.instance]) {
			first[line->key.instance] = line->key.position;
			instance_at(tree, line->key.instance)->entries = line->count;
		}
	}

	for (uint32_t i = tree->instances.count; i-- > 0;) {
		const struct instance *copy = instance_at(tree, i);
		double *call;

		if (copy->key.outer == NO_ROW)
			continue;
		call = count_at(tree, copy->key.outer, copy->key.position, NO_ROW);
		*call = fmax(*call, copy->entries);
		if (copy->key.position <= first[copy->key.outer]) {
			first[copy->key.outer] = copy->key.position;
			instance_at(tree, copy->key.outer)->entries = *call;
		}
	}
}

/* The instance in `sum` that one of `tree` becomes, when `top` is made a function of its own. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINE_FRAMES */
static uint32_t graft(struct line_tree *sum, const struct line_tree *tree, uint32_t instance,
		      uint32_t top)
{
	struct instance_key key = instance_at(tree, instance)->key;

	key.position = instance == top ? 0 : key.position;
	key.outer = instance == top ? NO_ROW : graft(sum, tree, key.outer, top);
	return dict_add(&sum->instances, &key);
}

/*
 * Chooses the instances that count as functions of their own. One that never ran does not, as gcc
 * would take all zeros for a cold function. Nor does an inlined copy whose name is ambiguous.
 */
static bool *choose_tops(const struct line_tree *tree, const struct builder *builder)
{
	bool *chosen = allocate(tree->instances.count, sizeof(*chosen));

	FOR_EACH(const struct line_count, line, &tree->lines) {
		for (uint32_t top = line->key.instance; top != NO_ROW && line->count > 0;) {
			const struct instance_key *key = &instance_at(tree, top)->key;

			chosen[top] = key->outer == NO_ROW ||
				      (builder->form.repeats_copies &&
				       !origin_name_is_shared(builder->origins, key->function));
			top = key->outer;
		}
	}
	return chosen;
}

static void add_tree(struct builder *builder, const struct line_tree *tree)
{
	AUTO_FREE bool *chosen = choose_tops(tree, builder);
	struct line_tree *sum = &builder->sum;

	FOR_EACH(const struct line_count, line, &tree->lines)
		for (uint32_t top = line->key.instance; top != NO_ROW;
		     top = instance_at(tree, top)->key.outer)
			if (chosen[top] && !line->is_implied)
				*count_at(sum, graft(sum, tree, line->key.instance, top),
					  line->key.position, line->key.target) += line->count;

	for (uint32_t i = 0; i < tree->instances.count; i++)
		for (uint32_t top = i; top != NO_ROW; top = instance_at(tree, top)->key.outer)
			if (chosen[top])
				instance_at(sum, graft(sum, tree, i, top))->entries +=
					instance_at(tree, i)->entries;
}

/* Counts a function's entries. A part that was split off is entered from the function's rest. */
static double entries_of(const struct builder *builder, const struct function *function)
{
	const struct range_level *entries = dict_get(&builder->entries, &function->address);
	bool is_part = strstr(function->name, ".cold") || strstr(function->name, ".part.");

	return entries && !is_part ? entries->count : 0;
}

/* Adds one function's counts to the sum, in which the clones of a function add up. */
static void add_function(struct builder *builder, const struct weighted_edges *weighted,
			 const struct function *function)
{
	AUTO_LINE_TREE struct line_tree tree = empty_tree();

	count_lines(builder, function, &tree);
	mark_implied_lines(builder, function, &tree);
	count_targets(builder, &weighted->edges, function, &tree);
	estimate_entries(&tree);
	FOR_EACH(struct instance, instance, &tree.instances)
		if (instance->key.outer == NO_ROW)
			instance->entries = entries_of(builder, function);
	add_tree(builder, &tree);
}

/* Counts each function's entries, leaving out a loop's jumps back to its first instruction. */
static struct dict count_entries(const struct subject *subject,
				 const struct weighted_edges *weighted)
{
	struct dict entries = DICT_OF(struct range_level);

	FOR_EACH(const struct weighted_count, edge, &weighted->edges)
		if (enters_a_function(subject, edge) &&
		    (edge->key.arrival != ARRIVAL_JUMP ||
		     subject_function_at(subject, edge->key.first).address != edge->key.second))
			((struct range_level *)dict_put(&entries, &edge->key.second))->count +=
				edge->count;
	return entries;
}

struct line_tree line_tree_of(const struct subject *subject, const struct weighted_edges *weighted,
			      struct origins *origins, struct line_tree_form form)
{
	AUTO_DICT struct dict functions = weighted_edges_functions(weighted, subject);
	struct builder builder = { subject,
				   origins,
				   form,
				   .levels = weighted_edges_levels(weighted),
				   .entries = count_entries(subject, weighted),
				   .sum = empty_tree() };

	if (form.omits_implied_lines)
		builder.disassembler = disassembler_new(subject->files.code, false);

	/* The first pass meets all names, to learn which are shared. */
	FOR_EACH(const struct covered_function, row, &functions)
		origins_stretches(origins, &row->function);
	FOR_EACH(const struct covered_function, row, &functions)
		add_function(&builder, weighted, &row->function);
	disassembler_free(builder.disassembler);
	dict_clear(&builder.levels);
	dict_clear(&builder.entries);
	return builder.sum;
}
