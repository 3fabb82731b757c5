/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the same branch in two builds of a function. A wrong match would be reported as a change,
 * so whatever is in doubt stays unmatched.
 */
#include "lib/analysis/names.h"
#include "lib/diff/diff_sides.h"

/* The properties of a branch that a key for matching can be made of. */
enum clue {
	CLUE_FROM_START = 1 << 0,
	CLUE_FROM_END = 1 << 1,
	CLUE_REACH = 1 << 2, /* the distance to its target */
	CLUE_LINE = 1 << 3,
	CLUE_COLUMN = 1 << 4,
	CLUE_TARGET_LINE = 1 << 5,
};

/* The branches that have one key. */
struct group {
	struct digest key;
	size_t counts[SIDE_COUNT];
	struct diff_branch *last[SIDE_COUNT];
};

static void digest_number(struct digest *digest, uint64_t number)
{
	digest_bytes(digest, &number, sizeof(number));
}

static bool is_direct(const struct diff_branch *branch)
{
	return !branch->many_targets && branch->type != BRANCH_RETURN &&
	       branch->type != BRANCH_INDIRECT_JUMP && branch->type != BRANCH_INDIRECT_CALL;
}

static bool stays_within(const struct diff_branch *branch)
{
	return is_direct(branch) && branch->to.symbol == branch->from.symbol &&
	       branch->to.binary == branch->from.binary;
}

/* Lines count from the first of their function, so that what is added above it changes nothing. */
static void digest_line(struct digest *key, const struct location *location, int64_t line,
			bool column)
{
	const struct position *position = location_position(location);

	digest_number(key, line);
	for (size_t i = 0; position && i < position->count; i++) {
		const struct position_frame *frame = &position->frames[i];

		digest_number(key, column ? frame->column : 0);
		if (i < location_inlined(location)) {
			digest_text(key, frame->function);
			digest_number(key, frame->line - frame->function_line);
		}
	}
}

static struct digest key_of(const struct diff_branch *branch, unsigned int clues)
{
	struct digest key = { 0 };

	if (clues & CLUE_FROM_START)
		digest_number(&key, branch->key.offset);
	if (clues & CLUE_FROM_END)
		digest_number(&key, branch->from.symbol->size - branch->key.offset);
	if (clues & CLUE_LINE)
		digest_line(&key, &branch->from, branch->line, clues & CLUE_COLUMN);
	if (clues & (CLUE_REACH | CLUE_TARGET_LINE) && stays_within(branch)) {
		if (clues & CLUE_REACH)
			digest_number(&key, branch->to.offset - branch->from.offset);
		else
			digest_line(&key, &branch->to, branch->target_line, clues & CLUE_COLUMN);
	}
	return key;
}

static struct dict group_by(struct diff_body *const bodies[SIDE_COUNT], unsigned int clues,
			    bool still_open)
{
	struct dict groups = DICT_OF(struct group);

	for (enum side side = 0; side < SIDE_COUNT; side++)
		FOR_EACH_BRANCH(branch, bodies[side]) {
			struct digest key = key_of(branch, clues);
			struct group *group;

			if (still_open && (branch->partner || branch->line == NO_LINE))
				continue;
			group = dict_put(&groups, &key);
			group->counts[side]++;
			group->last[side] = branch;
		}
	return groups;
}

static bool types_agree(const struct diff_branch *a, const struct diff_branch *b)
{
	return a->type == b->type || !a->type || !b->type;
}

static bool is_pair(const struct group *group)
{
	return group->counts[BEFORE] == 1 && group->counts[AFTER] == 1 &&
	       types_agree(group->last[BEFORE], group->last[AFTER]);
}

static void join(struct diff_branch *a, struct diff_branch *b, enum match match, bool inverted)
{
	a->partner = b;
	b->partner = a;
	a->match = b->match = match;
	a->may_be_inverted = b->may_be_inverted = inverted;
}

static const struct group *group_of(const struct dict *groups, const struct diff_branch *branch,
				    unsigned int clues)
{
	struct digest key = key_of(branch, clues);

	return dict_get(groups, &key);
}

/* Whether two bodies have the same size, and most branches at the same offsets and targets. */
static bool laid_out_alike(struct diff_body *const bodies[SIDE_COUNT], const struct dict *by_offset)
{
	const struct location *before = &bodies[BEFORE]->hot->location;
	const struct location *after = &bodies[AFTER]->hot->location;
	size_t common = 0;

	if (!before->symbol || !after->symbol ||
	    (diff_same_binary(before->binary, after->binary) &&
	     before->symbol->offset == after->symbol->offset))
		return true;
	if (before->symbol->size != after->symbol->size)
		return false;

	FOR_EACH(const struct group, group, by_offset) {
		const struct diff_branch *a = group->last[BEFORE], *b = group->last[AFTER];

		if (!a || !b)
			continue;
		if (!types_agree(a, b) ||
		    (stays_within(a) && stays_within(b) &&
		     a->to.offset - a->from.offset != b->to.offset - b->from.offset))
			return false;
		common++;
	}
	return 4 * common >= 3 * min(bodies[BEFORE]->count, bodies[AFTER]->count);
}

static bool all_have_lines(const struct diff_body *body)
{
	FOR_EACH_BRANCH(branch, body)
		if (branch->line == NO_LINE)
			return false;
	return true;
}

static bool on_one_line(const struct diff_branch *branch)
{
	struct digest from = { 0 }, to = { 0 };

	digest_line(&from, &branch->from, branch->line, false);
	digest_line(&to, &branch->to, branch->target_line, false);
	return memcmp(&from, &to, sizeof(from)) == 0;
}

/* Matches branches by source line, best with the target's line, which rules out an inversion. */
static void match_by_lines(struct diff_body *const bodies[SIDE_COUNT])
{
	static const unsigned int rounds[] = {
		CLUE_LINE | CLUE_COLUMN | CLUE_TARGET_LINE,
		CLUE_LINE | CLUE_TARGET_LINE,
		CLUE_LINE | CLUE_COLUMN,
		CLUE_LINE,
	};
	AUTO_DICT struct dict by_line = group_by(bodies, CLUE_LINE, false);
	bool sure = all_have_lines(bodies[BEFORE]) && all_have_lines(bodies[AFTER]);

	for (size_t i = 0; i < LENGTH(rounds); i++) {
		AUTO_DICT struct dict groups = group_by(bodies, rounds[i], true);

		FOR_EACH(const struct group, group, &groups)
			if (is_pair(group))
				join(group->last[BEFORE], group->last[AFTER], MATCH_LINE,
				     !(rounds[i] & CLUE_TARGET_LINE) ||
					     !stays_within(group->last[AFTER]) ||
					     on_one_line(group->last[AFTER]));
	}

	for (enum side side = 0; side < SIDE_COUNT; side++)
		FOR_EACH_BRANCH(branch, bodies[side])
			branch->alone =
				sure && !group_of(&by_line, branch, CLUE_LINE)->counts[!side];
}

/* Matches by offset from the function's start (before an edit) or its end (after the edit). */
static void match_by_ends(struct diff_body *const bodies[SIDE_COUNT])
{
	static const unsigned int clues[] = { CLUE_FROM_START | CLUE_REACH,
					      CLUE_FROM_END | CLUE_REACH };
	AUTO_DICT struct dict by_start = group_by(bodies, clues[0], false);
	AUTO_DICT struct dict by_end = group_by(bodies, clues[1], false);
	const struct dict *groups[] = { &by_start, &by_end };

	for (size_t end = 0; end < LENGTH(groups); end++)
		FOR_EACH(const struct group, group, groups[end]) {
			struct diff_branch *a = group->last[BEFORE], *b = group->last[AFTER];

			/* Skip a pair if the other end suggests another partner. */
			if (is_pair(group) && !is_pair(group_of(groups[!end], a, clues[!end])) &&
			    !is_pair(group_of(groups[!end], b, clues[!end])))
				join(a, b, MATCH_OFFSET, false);
		}
}

static int offset_order(const void *branch, const void *offset)
{
	return address_order(&((const struct diff_branch *)branch)->from.offset, offset);
}

/* How many of the body's branches lie before a branch's target; SIZE_MAX if it leaves the body. */
static size_t rank_of_target(const struct diff_body *body, const struct diff_branch *branch)
{
	if (!stays_within(branch))
		return SIZE_MAX;
	return lower_bound(body->branches, body->count, sizeof(*branch), &branch->to.offset,
			   offset_order);
}

static void match_by_shape(struct diff_body *before, struct diff_body *after)
{
	if (before->count != after->count)
		return;

	for (size_t i = 0; i < before->count; i++) {
		const struct diff_branch *a = &before->branches[i], *b = &after->branches[i];

		if (!types_agree(a, b) || rank_of_target(before, a) != rank_of_target(after, b) ||
		    ((a->partner || b->partner) && a->partner != b))
			return;
	}
	for (size_t i = 0; i < before->count; i++)
		if (!before->branches[i].partner)
			join(&before->branches[i], &after->branches[i], MATCH_SHAPE, true);
}

bool diff_match_branches(struct diff_body *const bodies[SIDE_COUNT])
{
	AUTO_DICT struct dict by_offset = group_by(bodies, CLUE_FROM_START, false);
	bool alike = laid_out_alike(bodies, &by_offset);

	for (enum side side = 0; side < SIDE_COUNT; side++)
		FOR_EACH_BRANCH(branch, bodies[side]) {
			branch->partner = NULL;
			branch->match = alike ? MATCH_CODE : MATCH_NONE;
			branch->may_be_inverted = false;
			branch->alone = alike || !bodies[!side]->count;
		}

	if (alike) {
		FOR_EACH(const struct group, group, &by_offset)
			if (group->last[BEFORE] && group->last[AFTER])
				join(group->last[BEFORE], group->last[AFTER], MATCH_CODE, false);
	} else if (diff_has_lines(bodies[BEFORE]) && diff_has_lines(bodies[AFTER])) {
		diff_number_lines(bodies);
		match_by_lines(bodies);
	} else {
		match_by_ends(bodies);
		match_by_shape(bodies[BEFORE], bodies[AFTER]);
	}
	return alike;
}
