/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/known_program.h"

/* A row of the assembly's table, which is in the order of the code. All but `kind` are offsets. */
struct known_branch {
	uint32_t kind, from, after, target;
};

extern const struct known_branch known_branches[];
extern const char known_program_start[], known_program_end[];

static uint64_t address_of(uint32_t offset)
{
	return (uintptr_t)known_program_start + offset;
}

/* Gives the first branch instruction that straight code from this address reaches. */
static const struct known_branch *branch_after(uint64_t address)
{
	const struct known_branch *branch = known_branches;

	while (address_of(branch->from) < address)
		branch++;
	return branch;
}

static struct known_edge take_branch(const struct known_branch *branch,
				     const struct known_callers *callers)
{
	struct known_edge edge = {
		.from = address_of(branch->from),
		.to = address_of(branch->target),
		.kind = (int)branch->kind,
		.callers = *callers,
		.range_callers = *callers,
	};
	const struct known_branch *next;

	if (edge.kind == KNOWN_CALL || edge.kind == KNOWN_INDIRECT_CALL)
		edge.range_callers = (struct known_callers){
			callers->count + 1,
			{ { edge.from, address_of(branch->after) }, callers->calls[0] },
		};
	if (edge.kind == KNOWN_RETURN) {
		edge.to = callers->calls[0].return_address;
		edge.range_callers =
			(struct known_callers){ callers->count - 1, { callers->calls[1] } };
	}

	next = branch_after(edge.to);
	edge.first_end = address_of(next->from);
	edge.last_end = address_of(next[next->kind == KNOWN_RANDOM].from);
	return edge;
}

static void add_edge(struct known_truth *truth, uint64_t from, const struct known_callers *callers)
{
	FOR_EACH_KNOWN(edge, truth)
		if (edge->from == from && memcmp(&edge->callers, callers, sizeof(*callers)) == 0)
			return;
	truth->edges[truth->count++] = take_branch(branch_after(from), callers);
}

/* Starts from the loop's first two edges, and adds for each edge those that can follow it. */
struct known_truth known_truth(void)
{
	const struct known_callers none = { 0 };
	struct known_truth truth = { 0 };

	add_edge(&truth, address_of(known_branches[KNOWN_RANDOM_TAKEN].from), &none);
	add_edge(&truth, address_of(known_branches[KNOWN_RANDOM_NOT_TAKEN].from), &none);
	FOR_EACH_KNOWN(edge, &truth) {
		add_edge(&truth, edge->first_end, &edge->range_callers);
		add_edge(&truth, edge->last_end, &edge->range_callers);
	}
	return truth;
}

const struct known_edge *known_find(const struct known_truth *truth, uint64_t from, uint64_t to)
{
	FOR_EACH_KNOWN(edge, truth)
		if (edge->from == from && edge->to == to)
			return edge;
	return NULL;
}

bool known_contains(uint64_t address)
{
	return address >= address_of(0) && address < (uintptr_t)known_program_end;
}

char *known_describe(uint64_t address)
{
	return known_contains(address) ? xasprintf("+0x%" PRIx64, address - address_of(0))
				       : xstrdup("outside");
}

enum branch_type known_type(const struct known_edge *edge)
{
	static const enum branch_type types[] = {
		[KNOWN_RANDOM] = BRANCH_CONDITIONAL,
		[KNOWN_LOOP] = BRANCH_CONDITIONAL,
		[KNOWN_JUMP] = BRANCH_JUMP,
		[KNOWN_CALL] = BRANCH_CALL,
		[KNOWN_INDIRECT_CALL] = BRANCH_INDIRECT_CALL,
		[KNOWN_RETURN] = BRANCH_RETURN,
	};

	return types[edge->kind];
}

bool known_is_predictable(const struct known_edge *edge)
{
	return edge->kind == KNOWN_LOOP || edge->kind == KNOWN_JUMP || edge->kind == KNOWN_CALL;
}

static bool ends_at(const struct known_edge *edge, uint64_t end)
{
	return end == edge->first_end || end == edge->last_end;
}

enum known_range known_judge_range(const struct known_truth *truth, const struct known_edge *edge,
				   uint64_t end)
{
	if (ends_at(edge, end))
		return RANGE_RIGHT;
	if (end >= edge->to && end < edge->last_end)
		return RANGE_INTERRUPTED;
	if (end == edge->from)
		return RANGE_REPEATED;

	FOR_EACH_KNOWN(earlier, truth)
		if (earlier->from == end && ends_at(earlier, edge->from))
			return RANGE_REVERSED;
	return RANGE_SKIPS;
}
