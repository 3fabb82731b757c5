/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lines that were added to a function, or removed, move all that follows them. Left at that, one
 * `if` would be taken for the next. So this finds the one edit that lines up the most branches.
 */
#include "lib/analysis/names.h"
#include "lib/diff/diff_sides.h"

#define LONGEST_EDIT 100

/* An edit must line up this many more branches, as a single one can fit a line by chance. */
#define MIN_GAIN 2

/* A kind of branch on a line. */
struct mark {
	struct mark_key {
		int64_t line;
		uint32_t column;
		uint32_t type;
	} key;
};

/* Lines before `first` stayed, those from `sure` on moved, and those between fit either way. */
struct edit {
	int64_t lines;
	int64_t first;
	int64_t sure;
	long gain; /* how many more marks fit with the edit than without */
};

static const struct position_frame *outermost_frame(const struct location *location)
{
	const struct position *position = location_position(location);

	return position ? &position->frames[position->count - 1] : NULL;
}

static int64_t line_within_function(const struct location *location)
{
	const struct position_frame *frame = outermost_frame(location);

	return frame && frame->line ? (int64_t)frame->line - frame->function_line : NO_LINE;
}

bool diff_has_lines(const struct diff_body *body)
{
	FOR_EACH_BRANCH(branch, body)
		if (outermost_frame(&branch->from) && outermost_frame(&branch->from)->function_line)
			return true;
	return false;
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark_key *a = left, *b = right;

	return (a->line > b->line) - (a->line < b->line);
}

static struct dict mark_lines(const struct diff_body *body)
{
	struct dict marks = DICT_OF(struct mark);

	FOR_EACH_BRANCH(branch, body) {
		branch->line = line_within_function(&branch->from);
		branch->target_line = line_within_function(&branch->to);
		if (branch->line != NO_LINE)
			dict_add(&marks, &(struct mark_key){ branch->line,
							     outermost_frame(&branch->from)->column,
							     branch->type });
	}
	dict_sort(&marks, compare_marks);
	return marks;
}

static long fits(const struct dict *after, struct mark_key mark, int64_t lines)
{
	mark.line += lines;
	return dict_find(after, &mark) != NO_ROW;
}

/* Finds the best position for an edit of so many lines, from the end of the function up. */
static struct edit best_edit(const struct dict *before, const struct dict *after, int64_t lines)
{
	struct edit edit = { .lines = lines };
	long gain = 0;

	for (uint32_t i = before->count; i-- > 0;) {
		const struct mark_key *mark = dict_row(before, i);

		gain += fits(after, *mark, lines) - fits(after, *mark, 0);
		if (i && mark[-1].line == mark->line)
			continue;
		if (gain > edit.gain) {
			edit.gain = gain;
			edit.sure = mark->line;
		}
		if (gain == edit.gain)
			edit.first = mark->line;
	}
	return edit;
}

static int64_t move_line(int64_t line, const struct edit *edit)
{
	if (line == NO_LINE || line < edit->first)
		return line;
	return line < edit->sure ? NO_LINE : line + edit->lines;
}

void diff_number_lines(struct diff_body *const bodies[SIDE_COUNT])
{
	AUTO_DICT struct dict before = mark_lines(bodies[BEFORE]),
			      after = mark_lines(bodies[AFTER]);
	struct edit best = { 0 };

	for (int64_t length = 1; length <= LONGEST_EDIT; length++)
		for (int sign = -1; sign <= 1; sign += 2) {
			struct edit edit = best_edit(&before, &after, sign * length);

			best = edit.gain > best.gain ? edit : best;
		}
	if (best.gain < MIN_GAIN)
		return;

	FOR_EACH_BRANCH(branch, bodies[BEFORE]) {
		branch->line = move_line(branch->line, &best);
		branch->target_line = move_line(branch->target_line, &best);
	}
}
