/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/verify/tally.h"

/* A stack has the sampled address, the callers, and perhaps the link register. */
#define MAX_FRAMES (KNOWN_MAX_CALLERS + 2)

struct comparison {
	struct tally *tally;
	const struct known_truth *truth;
	struct stack_rules rules;
	const struct process *process;
};

/* The user addresses of a chain. `count` may be higher than the number that is kept. */
struct frames {
	uint64_t addresses[MAX_FRAMES];
	size_t count;
};

static struct frames user_frames(const struct process *process, uint32_t chain)
{
	struct frames frames = { 0 };

	CHAIN_FOR_EACH(link, process, chain) {
		const struct place_key *place = process_place(process, link->place);

		if (place->context != CONTEXT_USER)
			continue;
		if (frames.count < MAX_FRAMES)
			frames.addresses[frames.count] = place->address;
		frames.count++;
	}
	return frames;
}

/* Whether the frames from `first` on are just the callers from `first_caller` on. */
static bool frames_are(const struct comparison *comparison, const struct frames *frames,
		       size_t first, const struct known_callers *callers, size_t first_caller)
{
	if (first > frames->count || first_caller > callers->count ||
	    frames->count - first != callers->count - first_caller)
		return false;

	for (size_t i = first_caller; i < callers->count; i++) {
		const struct known_call *call = &callers->calls[i];

		if (frames->addresses[first++] !=
		    (comparison->rules.call_sites ? call->site : call->return_address))
			return false;
	}
	return true;
}

static bool has_true_callers(const struct comparison *comparison, const struct step *step,
			     const struct known_edge *taken)
{
	struct frames before = user_frames(comparison->process, step->key.callers);
	struct frames after = user_frames(comparison->process, step->key.range_callers);

	FOR_EACH_KNOWN(edge, comparison->truth)
		if (edge->from == taken->from && edge->to == taken->to &&
		    frames_are(comparison, &before, 0, &edge->callers, 0) &&
		    (step->key.next_from == NO_ROW ||
		     frames_are(comparison, &after, 0, &edge->range_callers, 0)))
			return true;
	return false;
}

static void add_true_step(const struct comparison *comparison, const struct step *step,
			  const struct known_edge *edge)
{
	struct tally *tally = comparison->tally;
	struct edge_tally *own = &tally->by_edge[edge - comparison->truth->edges];
	enum branch_type type = step->key.traits & TRAIT_TYPE_MASK;

	own->count += step->count;
	own->mispredicted += step->key.traits & TRAIT_MISPREDICTED ? step->count : 0;
	own->predicted += step->key.traits & TRAIT_PREDICTED ? step->count : 0;

	if (type != BRANCH_UNKNOWN) {
		tally->typed += step->count;
		tally->mistyped += type != known_type(edge) ? step->count : 0;
	}
	if (!has_true_callers(comparison, step, edge))
		tally->wrong_callers += step->count;

	if (step->key.next_from == NO_ROW) {
		tally->without_range += step->count;
	} else {
		uint64_t end = process_place(comparison->process, step->key.next_from)->address;
		enum known_range range = known_judge_range(comparison->truth, edge, end);

		tally->ranges[range] += step->count;
		if (range == RANGE_REPEATED && edge->callers.count != edge->range_callers.count)
			tally->repeated_calls += step->count;
	}
}

static void add_step(const struct comparison *comparison, const struct step *step)
{
	const struct place_key *from = process_place(comparison->process, step->key.from);
	const struct place_key *to = process_place(comparison->process, step->key.to);
	const struct known_edge *edge = known_find(comparison->truth, from->address, to->address);
	struct tally *tally = comparison->tally;

	if (from->context != CONTEXT_USER || to->context != CONTEXT_USER)
		return;

	tally->edges += step->count;
	if (edge) {
		add_true_step(comparison, step, edge);
	} else {
		tally->false_edges += step->count;
		tally->false_from = from->address;
		tally->false_to = to->address;
	}
}

/* How well a stack matches the truth, from the worst to the best. */
enum match {
	MATCH_NONE,
	MATCH_MISPLACED,
	MATCH_INEXACT,
	MATCH_EXACT,
};

/* Compares a stack with that in the range after one edge. */
static enum match match_stack(const struct comparison *comparison, const struct frames *frames,
			      const struct known_edge *edge)
{
	const struct known_callers *callers = &edge->range_callers;
	bool exact = frames_are(comparison, frames, 1, callers, 0);

	if (!exact &&
	    !(comparison->rules.link_register && frames_are(comparison, frames, 2, callers, 0)) &&
	    !(comparison->rules.frame_pointer && frames_are(comparison, frames, 1, callers, 1)))
		return MATCH_NONE;
	if (frames->addresses[0] < edge->to || frames->addresses[0] > edge->last_end)
		return known_contains(frames->addresses[0]) ? MATCH_MISPLACED : MATCH_NONE;
	return exact ? MATCH_EXACT : MATCH_INEXACT;
}

static void add_stack(const struct comparison *comparison, const struct stack *stack)
{
	const struct chain_key *leaf = process_chain(comparison->process, stack->key.frames);
	struct frames frames = user_frames(comparison->process, stack->key.frames);
	struct tally *tally = comparison->tally;
	enum match best = MATCH_NONE;

	if (!frames.count)
		return;
	if (process_place(comparison->process, leaf->place)->context == CONTEXT_USER)
		tally->user_samples += stack->samples;
	if (stack->key.flags & STACK_CUT) {
		tally->cut_stacks += stack->samples;
		return;
	}

	FOR_EACH_KNOWN(edge, comparison->truth)
		best = max(best, match_stack(comparison, &frames, edge));
	tally->stacks += stack->samples;
	tally->inexact_stacks += best == MATCH_INEXACT ? stack->samples : 0;
	tally->misplaced_stacks += best == MATCH_MISPLACED ? stack->samples : 0;
	tally->false_stacks += best == MATCH_NONE ? stack->samples : 0;
}

void tally_add(struct tally *tally, const struct known_truth *truth, struct stack_rules rules,
	       const struct profile *profile)
{
	FOR_EACH(const struct process, process, &profile->processes) {
		struct comparison comparison = { tally, truth, rules, process };

		counters_add(&tally->counters, &process->counters);
		FOR_EACH(const struct step, step, &process->steps)
			add_step(&comparison, step);
		FOR_EACH(const struct stack, stack, &process->stacks)
			add_stack(&comparison, stack);
	}
}
