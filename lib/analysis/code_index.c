/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/code_index.h"

struct departures code_index_next_departures(const struct code_index *code_index,
					     const struct site *from, uint32_t *next)
{
	struct departures departures = { 0 };

	for (; *next < code_index->branches.count; ++*next) {
		const struct hot_branch *branch = dict_row(&code_index->branches, *next);
		int order = compare_sites(&branch->key.from, from);

		if (order > 0)
			break;
		if (order < 0)
			continue;
		departures.items = departures.items ?: branch;
		departures.count++;
		edge_counts_add(&departures.sum, &branch->counts);
	}
	return departures;
}

struct departures code_index_departures(const struct code_index *code_index,
					const struct site *from)
{
	uint32_t next = first_at_site(&code_index->branches, from);

	return code_index_next_departures(code_index, from, &next);
}

uint32_t code_index_first_block(const struct code_index *code_index, const struct site *site)
{
	return blocks_from(&code_index->blocks, first_at_site(&code_index->coverage.points, site));
}

static bool is_function_start(const struct location *location)
{
	return location->symbol && location->symbol->offset == location->offset;
}

bool branch_enters_function(const struct code_index *code_index, const struct hot_branch *branch)
{
	const struct process *process = branch_process(code_index->profile, branch);
	struct location to;

	if (!is_jump(branch->type))
		return is_call(branch->type);
	to = profile_locate(code_index->profile, process, branch->to);
	return is_function_start(&to) &&
	       to.symbol != profile_locate(code_index->profile, process, branch->from).symbol &&
	       !strstr(to.symbol->name, ".cold");
}

/* Whether a range starts right after the branch in its function, as one does after a call. */
static bool is_returned_to(const struct code_index *code_index, const struct hot_branch *branch,
			   const struct location *from)
{
	const struct symbol *symbol = from->symbol;
	uint64_t last = min(from->offset + MAX_INSTRUCTION_SIZE, symbol->offset + symbol->size - 1);
	struct site next = site_moved(branch->key.from, from->offset + 1);
	struct site after = site_moved(next, last + 1);

	return code_index_first_block(code_index, &next) <
	       code_index_first_block(code_index, &after);
}

/* Guesses a branch's type without a recorded type or the code. Tail calls look like calls. */
static enum branch_type infer_type(const struct code_index *code_index,
				   const struct hot_branch *branch, const struct location *from,
				   bool several_targets)
{
	const struct coverage *coverage = &code_index->coverage;
	const uint32_t *points = coverage->numbers[branch->process];
	struct location to = profile_locate(
		code_index->profile, branch_process(code_index->profile, branch), branch->to);

	if (from->place->context != to.place->context || from->place->flags & PLACE_HIDDEN)
		return BRANCH_UNKNOWN;
	if (coverage_point(coverage, points[branch->from])->outcomes.not_taken && !several_targets)
		return BRANCH_CONDITIONAL;

	/* Code was seen to run straight from the branch's target back to the branch. */
	if (!several_targets &&
	    blocks_have(&code_index->blocks, points[branch->to], points[branch->from]))
		return BRANCH_JUMP;
	if (is_function_start(&to) &&
	    (from->symbol != to.symbol || is_returned_to(code_index, branch, from)))
		return several_targets ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
	if (!from->symbol || !to.symbol)
		return BRANCH_UNKNOWN;
	if (from->symbol != to.symbol)
		return BRANCH_RETURN;
	return several_targets ? BRANCH_INDIRECT_JUMP : BRANCH_JUMP;
}

static void give_type(const struct code_index *code_index, struct hot_branch *branch,
		      bool several_targets)
{
	struct location from = profile_locate(
		code_index->profile, branch_process(code_index->profile, branch), branch->from);
	struct disassembler *disassembler =
		code_reader_disassembler(code_index->reader, from.binary);
	enum branch_type type;

	if (disassembler && disassemble_type(disassembler, from.offset, &type)) {
		/* Only an interrupt or an abort leaves from an instruction that is no branch. */
		branch->type = type || branch->counts.aborted ? type : BRANCH_INTERRUPT;
	} else if (code_index->profile->window.sampling_config.mode == MODE_CALL_STACK) {
		branch->type = BRANCH_CALL;
	} else {
		branch->type = infer_type(code_index, branch, &from, several_targets);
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

/* Whether the branches of one instruction have several targets in the context that it runs in. */
static bool has_several_targets(const struct profile *profile, const struct hot_branch *branches,
				size_t count)
{
	size_t targets = 0;

	for (size_t i = 0; count > 1 && targets < 2 && i < count; i++) {
		const struct process *process = branch_process(profile, &branches[i]);

		targets += process_place(process, branches[i].to)->context ==
			   process_place(process, branches[i].from)->context;
	}
	return targets > 1;
}

static void give_types(struct code_index *code_index)
{
	for (uint32_t next = 0; next < code_index->branches.count;) {
		struct hot_branch *branches = dict_row(&code_index->branches, next);
		size_t count =
			code_index_next_departures(code_index, &branches->key.from, &next).count;
		bool several_targets = has_several_targets(code_index->profile, branches, count);

		for (size_t i = 0; i < count; i++)
			if (!branches[i].type)
				give_type(code_index, &branches[i], several_targets);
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
	bool has_predictions = count[COUNT_MISPREDICTED] || count[COUNT_PREDICTED];

	return (code_index->branches.count ? HAS_BRANCHES : 0) |
	       (code_index->blocks.list.count ? HAS_RANGES : 0) |
	       (has_predictions ? HAS_PREDICTIONS | HAS_MISPREDICTION_RATES : 0) |
	       (count[COUNT_CYCLES] ? HAS_CYCLES : 0) |
	       (has_callers(code_index->profile) ? HAS_CALLERS : 0);
}

/* Analysis only reads these rows by number, and has better uses for the memory. */
static void drop_indexes(struct profile *profile)
{
	FOR_EACH(struct process, process, &profile->processes) {
		dict_drop_index(&process->places);
		dict_drop_index(&process->chains);
		dict_drop_index(&process->stacks);
		dict_drop_index(&process->steps);
	}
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

	drop_indexes(profile);
	code_index->profile = profile;
	code_index->totals = profile_totals(profile);
	code_index->samples_taken = selection->samples_taken;
	code_index->thin_below = THIN_BELOW * selection->weight;
	code_index->coverage = coverage_of(profile);
	code_index->branches = sum_branches(&code_index->coverage);
	code_index->blocks = sum_blocks(&code_index->coverage);
	code_index->features = find_features(code_index);
	give_types(code_index);
	*result = TAKE(code_index);
	return 0;
}

void code_index_free(struct code_index *code_index)
{
	if (!code_index)
		return;

	if (code_index->estimates)
		code_index->free_estimates(code_index->estimates);
	coverage_clear(&code_index->coverage);
	dict_clear(&code_index->branches);
	blocks_clear(&code_index->blocks);
	code_reader_free(code_index->reader);
	free(code_index);
}

bool may_be_conditional(const struct hot_branch *branch)
{
	return is_conditional(branch->type) || branch->type == BRANCH_UNKNOWN ||
	       (branch->type == BRANCH_JUMP && branch->type_inferred);
}
