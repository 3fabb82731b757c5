/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/code_index.h"

static int branch_position_order(const void *left, const void *right)
{
	const struct hot_branch *a = left, *b = right;
	int order = compare_sites(&a->key.from, &b->key.from);

	return order ?: compare_numbers(b->rank, a->rank) ?: compare_sites(&a->key.to, &b->key.to);
}

struct departures code_index_departures(const struct code_index *code_index,
					const struct site *from)
{
	struct departures departures = { 0 };

	for (uint32_t i = first_at_site(&code_index->branches, from);
	     i < code_index->branches.count; i++) {
		const struct hot_branch *branch = dict_row(&code_index->branches, i);

		if (compare_sites(&branch->key.from, from) != 0)
			break;
		departures.items = departures.items ?: branch;
		departures.count++;
		edge_counts_add(&departures.sum, &branch->counts);
	}
	return departures;
}

static bool is_function_start(const struct location *location)
{
	return location->symbol && location->symbol->offset == location->offset;
}

bool branch_enters_function(const struct hot_branch *branch)
{
	if (!is_jump(branch->type))
		return is_call(branch->type);
	return is_function_start(&branch->to) && branch->to.symbol != branch->from.symbol &&
	       !strstr(branch->to.symbol->name, ".cold");
}

/* Whether code was seen to run straight from the branch's target back to the branch. */
static bool closes_range(const struct code_index *code_index, const struct hot_branch *branch)
{
	struct site key[] = { branch->key.to, branch->key.from };

	return dict_find(&code_index->blocks, key) != NO_ROW;
}

/* Whether a range starts right after the branch in its function, as one does after a call. */
static bool is_returned_to(const struct code_index *code_index, const struct hot_branch *branch)
{
	const struct symbol *symbol = branch->from.symbol;
	uint64_t last =
		min(branch->from.offset + MAX_INSTRUCTION_SIZE, symbol->offset + symbol->size - 1);
	struct site next = site_moved(branch->key.from, branch->from.offset + 1);
	struct site after = site_moved(next, last + 1);

	return first_at_site(&code_index->blocks, &next) <
	       first_at_site(&code_index->blocks, &after);
}

/* Guesses a branch's type without a recorded type or the code. Tail calls look like calls. */
static enum branch_type infer_type(const struct code_index *code_index,
				   const struct hot_branch *branch, bool several_targets)
{
	const struct location *from = &branch->from, *to = &branch->to;

	if (from->place->context != to->place->context || from->place->flags & PLACE_HIDDEN)
		return BRANCH_UNKNOWN;
	if (branch->outcomes.not_taken && !several_targets)
		return BRANCH_CONDITIONAL;
	if (closes_range(code_index, branch) && !several_targets)
		return BRANCH_JUMP;
	if (is_function_start(to) &&
	    (from->symbol != to->symbol || is_returned_to(code_index, branch)))
		return several_targets ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
	if (!from->symbol || !to->symbol)
		return BRANCH_UNKNOWN;
	if (from->symbol != to->symbol)
		return BRANCH_RETURN;
	return several_targets ? BRANCH_INDIRECT_JUMP : BRANCH_JUMP;
}

static void give_type(const struct code_index *code_index, struct hot_branch *branch,
		      bool several_targets)
{
	struct disassembler *disassembler =
		code_reader_disassembler(code_index->reader, branch->from.binary);

	if (disassembler && disassemble_type(disassembler, branch->from.offset, &branch->type)) {
		/* Only an interrupt or an abort leaves from an instruction that is no branch. */
		if (!branch->type && !branch->counts.aborted)
			branch->type = BRANCH_INTERRUPT;
	} else if (code_index->profile->window.sampling_config.mode == MODE_CALL_STACK) {
		branch->type = BRANCH_CALL;
	} else {
		branch->type = infer_type(code_index, branch, several_targets);
		branch->type_inferred = branch->type && branch->type != BRANCH_CONDITIONAL;
	}
}

/* An instruction that was also seen to return is a return, wherever else it led. */
static void settle_returns(struct hot_branch *branches, size_t count)
{
	bool returns = false;

	for (size_t i = 0; i < count; i++)
		returns |= branches[i].type == BRANCH_RETURN;
	for (size_t i = 0; returns && i < count; i++)
		if (branches[i].type_inferred && is_jump(branches[i].type))
			branches[i].type = BRANCH_RETURN;
}

static void give_types(struct code_index *code_index)
{
	for (uint32_t first = 0, count; first < code_index->branches.count; first += count) {
		struct hot_branch *branches = dict_row(&code_index->branches, first);
		size_t targets = 0;

		count = code_index_departures(code_index, &branches->key.from).count;
		for (size_t i = 0; i < count; i++)
			targets += branches[i].to.place->context == branches[i].from.place->context;
		for (size_t i = 0; i < count; i++)
			if (!branches[i].type)
				give_type(code_index, &branches[i], targets > 1);
		settle_returns(branches, count);
	}
}

static bool has_callers(const struct profile *profile)
{
	FOR_EACH(const struct process, process, &profile->processes)
		FOR_EACH(const struct step, step, &process->steps)
			if (step->key.callers != NO_ROW)
				return true;
	return false;
}

static unsigned int find_features(const struct code_index *code_index)
{
	const __u64 *count = code_index->totals.count;

	return (code_index->branches.count ? HAS_BRANCHES : 0) |
	       (code_index->blocks.count ? HAS_RANGES : 0) |
	       (count[COUNT_MISPREDICTED] || count[COUNT_PREDICTED] ? HAS_PREDICTIONS : 0) |
	       (count[COUNT_CYCLES] ? HAS_CYCLES : 0) |
	       (has_callers(code_index->profile) ? HAS_CALLERS : 0);
}

int code_index_new(const struct selection *selection, const char *symbols, bool att_syntax,
		   struct code_index **result)
{
	CLEANUP(code_index_free) struct code_index *code_index = NEW(struct code_index);
	struct profile *profile = selection->sum;
	int r;

	r = code_reader_new(profile, symbols, att_syntax, &code_index->reader);
	if (r < 0)
		return r;

	code_index->profile = profile;
	code_index->totals = profile_totals(profile);
	code_index->samples_taken = selection->samples_taken;
	code_index->thin_below = THIN_BELOW * selection->weight;
	code_index->coverage = coverage_of(profile, 0);
	code_index->branches = sum_branches(profile, BY_COUNT);
	code_index->blocks = sum_blocks(profile);
	dict_sort(&code_index->branches, branch_position_order);
	dict_sort(&code_index->blocks, site_pair_order);
	find_outcomes(&code_index->branches, &code_index->coverage);
	code_index->features = find_features(code_index);
	give_types(code_index);
	*result = TAKE(code_index);
	return 0;
}

void code_index_free(struct code_index *code_index)
{
	if (!code_index)
		return;

	dict_clear(&code_index->coverage);
	dict_clear(&code_index->branches);
	dict_clear(&code_index->blocks);
	code_reader_free(code_index->reader);
	free(code_index);
}

bool may_be_conditional(const struct hot_branch *branch)
{
	return is_conditional(branch->type) || branch->type == BRANCH_UNKNOWN ||
	       (branch->type == BRANCH_JUMP && branch->type_inferred);
}
