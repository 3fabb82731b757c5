/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the calls that cost much beside the work that they lead to. */
#include <math.h>

#include "lib/advise/finders.h"
#include "lib/code/resolve.h"

/* A tiny function is one that a compiler would inline if it could: small, and quick to run. */
#define MAX_TINY_SIZE 160
#define MAX_TINY_BYTES_RUN 64

/* In a call that runs no more code than this, the branches are decided by the arguments. */
#define MAX_BRIEF_BYTES_RUN 512

/* The share of an indirect call's runs that must go to one target. */
#define SINGLE_TARGET_SHARE 0.98

/* Inlining saves the call, the return, and about this much code that moves and saves registers. */
#define CALL_BYTES 16

/* A stub is a load and a taken branch. A predicted indirect call costs about as much more. */
#define DETOUR_CYCLES (TAKEN_CYCLES + 4 * CYCLES_PER_BYTE)

/*
 * A sample at the very target of a call or a return shows that the CPU waited for that branch. One
 * that lies further on may as well be for a slow load, so the rest of the stall is inferred.
 */
#define CALL_STALL_PER_LANDING 3

/* One call instruction, and the way from it to its callee. */
struct call {
	const struct branch_cost *branch;
	const struct hot_branch
		*entry; /* the edge into the callee: the call's own, or its stub's */
	const struct function_cost *caller, *stub, *callee;
	double times;
};

static bool is_stub(const struct function_cost *function)
{
	return function->symbol && strstr(function->symbol->name, "@plt");
}

/* Gives the jump that a stub takes once the dynamic linker has bound it, or NULL. */
static const struct hot_branch *exit_of_stub(const struct cost_model *model,
					     const struct function_cost *stub)
{
	const struct branch_cost *jump;

	if (stub->first_branch == stub->end_branch)
		return NULL;
	jump = dict_row(&model->branches, stub->first_branch);
	return jump->departures.items;
}

static bool follow_call(const struct cost_model *model, const struct branch_cost *branch,
			struct call *call)
{
	const struct hot_branch *edge = branch->departures.items;

	*call = (struct call){ .branch = branch,
			       .entry = edge,
			       .caller = function_at(model, branch->point),
			       .callee = function_at(model, target_point(model, edge)),
			       .times = times_taken(edge) };
	if (is_stub(call->caller) || !branch_enters_function(model->code_index, edge) ||
	    call->times < SINGLE_TARGET_SHARE * branch->taken)
		return false;

	if (is_stub(call->callee)) {
		call->stub = call->callee;
		call->entry = exit_of_stub(model, call->stub);
		if (!call->entry)
			return false;
		call->callee = function_at(model, target_point(model, call->entry));
	}
	return call->callee != call->caller && call->callee->calls > 0;
}

/* A function that only jumps on, as a thunk does, has no return of its own to save. */
static bool returns(const struct cost_model *model, const struct function_cost *function)
{
	double times = 0;

	for (uint32_t i = function->first_branch; i < function->end_branch; i++) {
		const struct branch_cost *branch = dict_row(&model->branches, i);

		times += is_return(branch->departures.items->type) ? branch->taken : 0;
	}
	return 2 * times > function->calls;
}

static bool is_tiny(const struct cost_model *model, const struct function_cost *function)
{
	return function->symbol->size <= MAX_TINY_SIZE &&
	       function->bytes <= MAX_TINY_BYTES_RUN * function->calls && returns(model, function);
}

/* The model's share of the time that the caller spends, with these calls of the callee. */
static double modelled_time(const struct call *call, double cycles_saved)
{
	const struct function_cost *reached[] = { call->stub, call->callee };
	double time = call->caller->time, cycles = call->caller->cycles;

	for (size_t i = 0; i < LENGTH(reached); i++) {
		double share = reached[i] ? fmin(call->times / reached[i]->calls, 1) : 0;

		time += share > 0 ? share * reached[i]->time : 0;
		cycles += share > 0 ? share * reached[i]->cycles : 0;
	}
	return time * fmin(call->times * cycles_saved / cycles, 1);
}

static double time_at_return(const struct cost_model *model, const struct call *call)
{
	const struct coverage *coverage = &model->code_index->coverage;
	uint32_t next = call->branch->point + 1;

	if (!is_call(call->branch->departures.items->type) || next == call->caller->end_point ||
	    coverage_point(coverage, next)->site.offset - call->branch->site.offset >
		    MAX_INSTRUCTION_SIZE)
		return 0;
	return time_at_point(model, next, call->times * TAKEN_CYCLES);
}

/* What it would save to call directly, and with `inlined` not to call at all. */
static double cost_of_call(const struct cost_model *model, const struct call *call, bool detour,
			   bool inlined)
{
	double transfer = call->times * TAKEN_CYCLES, cycles = detour ? DETOUR_CYCLES : 0;
	double sampled = time_at_point(model, target_point(model, call->entry), transfer);

	if (call->stub)
		sampled += time_at_target(model, call->branch->departures.items, transfer);
	if (inlined) {
		cycles += 2 * TAKEN_CYCLES + CALL_BYTES * CYCLES_PER_BYTE;
		sampled += time_at_return(model, call);
	}
	sampled *= inlined ? CALL_STALL_PER_LANDING : STALL_PER_LANDING;
	return lowest_estimate(model,
			       (struct cost_estimates){ call->times * cycles,
							modelled_time(call, cycles), sampled });
}

static bool is_compiled_ahead(const struct function_cost *function)
{
	return function->binary &&
	       (binary_has_file(function->binary) || streq(function->binary->path, KERNEL_PATH));
}

static void consider_call(const struct cost_model *model, const struct call *call,
			  struct dict *findings)
{
	const struct hot_branch *edge = call->branch->departures.items;
	bool indirect = edge->type == BRANCH_INDIRECT_CALL || edge->type == BRANCH_INDIRECT_JUMP;
	bool tiny = is_tiny(model, call->callee);

	if (!(tiny || indirect || call->stub) || !is_compiled_ahead(call->caller) ||
	    code_index_is_thin(model->code_index, edge->counts.count))
		return;

	*(struct finding *)dict_append(findings) = (struct finding){
		.kind = indirect     ? FINDING_SINGLE_TARGET
			: call->stub ? FINDING_PLT_CALL
				     : FINDING_SMALL_CALLEE,
		.cost = cost_of_call(model, call, indirect || call->stub, tiny),
		.branch = edge,
		.instructions = 1,
		.target_share = indirect ? call->times / call->branch->taken : 0,
		.entry = call->entry,
		.callee_bytes = tiny ? call->callee->bytes / call->callee->calls : 0,
	};
}

void find_costly_calls(const struct cost_model *model, struct dict *findings)
{
	struct call call;

	FOR_EACH(const struct branch_cost, branch, &model->branches)
		if (follow_call(model, branch, &call))
			consider_call(model, &call, findings);
}

const struct hot_branch **find_foreign_callers(const struct cost_model *model)
{
	const struct hot_branch **callers = allocate(model->functions.count + 1, sizeof(void *));
	struct call call;

	FOR_EACH(const struct branch_cost, branch, &model->branches)
		if (follow_call(model, branch, &call) &&
		    call.caller->binary != call.callee->binary &&
		    2 * call.times > call.callee->calls &&
		    call.callee->bytes <= MAX_BRIEF_BYTES_RUN * call.callee->calls)
			callers[dict_number(&model->functions, call.callee)] =
				branch->departures.items;
	return callers;
}
