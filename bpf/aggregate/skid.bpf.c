/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Takes a sampled stack back to the newest entry of its branch record.
 *
 * The hardware freezes the record when a counter overflows, and the interrupt comes some branches
 * later. Calls among those have added frames to the stack, and returns have removed some.
 *
 * The record is searched, from its newest entry, for a call that has not returned and whose return
 * address is among the stack's innermost frames. Frames inside that one came after the record. Any
 * open calls that were passed on the way lost their frames, which are put back. If no call fits,
 * the frame is looked for that lies in the code where the record begins.
 *
 * The hardware does not say how long a call instruction is. So a sample is marked approximate if a
 * frame was put back, as well as if none fits.
 */
#include "bpf/aggregate/callers.h"
#include "bpf/aggregate/steps.h"

/* An address up to so many bytes after one of a function's is taken to be in that function. */
#define STRAIGHT_BYTES 256

/* A jump further than this is taken to leave its function. */
#define FUNCTION_BYTES 4096

/* How many frames the calls after the record may have added. */
#define MAX_ADDED_FRAMES 4

/* The usual lengths on x86-64. */
#define DIRECT_CALL_BYTES 5
#define INDIRECT_CALL_BYTES 2

struct search {
	struct sample *sample;
	struct skid *skid;
	struct call_stack *stack;
};

/* Frame 0 is the sampled address. Returns 0 past the stack's end. */
INLINE __u64 frame_at(const struct sample *sample, const struct call_stack *stack, __u32 level)
{
	__u32 index = stack->next_frame - 1 + level;

	return index < stack->end_frame ? BOUNDED(sample->frames, index) : 0;
}

INLINE void enter_function(struct skid *skid, __u64 address)
{
	skid->anchor = skid->low = skid->high = address;
}

INLINE void extend_function(struct skid *skid, __u64 address)
{
	if (address - skid->anchor + FUNCTION_BYTES >= 2ULL * FUNCTION_BYTES)
		return;
	if (address < skid->low)
		skid->low = address;
	if (address > skid->high)
		skid->high = address;
}

INLINE long take_open_call(const struct search search, const struct entry *call)
{
	struct skid *skid = search.skid;

	for (__u32 level = 1; level <= 1 + MAX_ADDED_FRAMES; level++) {
		if (follows_call(frame_at(search.sample, search.stack, level), call)) {
			search.stack->next_frame += level - 1;
			skid->found = true;
			return LOOP_STOP;
		}
	}
	if (skid->removed_count >= MAX_REMOVED_FRAMES)
		return LOOP_STOP;

	BOUNDED(skid->removed, skid->removed_count++) =
		call->from +
		(call->type == BRANCH_INDIRECT_CALL ? INDIRECT_CALL_BYTES : DIRECT_CALL_BYTES);
	enter_function(skid, call->from);
	return LOOP_NEXT;
}

/* Examines one entry. stack->pushed holds the returns whose calls have not been met yet. */
static long search_entry(__u32 index, void *context)
{
	const struct search search = *(const struct search *)context;
	const struct entry *entry = &BOUNDED(search.sample->entries, index);
	bool in_kernel = entry->to >= kernel_start,
	     crosses = (entry->from >= kernel_start) != in_kernel;
	struct call_stack *stack = search.stack;
	struct skid *skid = search.skid;

	if (judge(search.sample, entry, index == 0) != COUNT_BRANCHES)
		return LOOP_NEXT;
	if (in_kernel && !skid->in_kernel) {
		if (crosses && !skid->anchor)
			enter_function(skid, entry->from);
		return LOOP_NEXT;
	}

	if (!skid->anchor)
		enter_function(skid, entry->to);
	if (!stack->pushed_count)
		extend_function(skid, entry->to);
	if (crosses)
		return in_kernel ? LOOP_STOP : LOOP_NEXT;

	if (is_return(entry->type))
		stack_push(stack, entry->to);
	else if (is_call(entry->type) && !stack->pushed_count)
		return take_open_call(search, entry);
	else if (is_call(entry->type))
		stack_undo_call(search.sample, stack, index);
	if (!stack->pushed_count)
		extend_function(skid, entry->from);
	return LOOP_NEXT;
}

/* Finds the sampled frame nearest to the function, if any is near, and drops the inner frames. */
INLINE void find_function(const struct search search)
{
	struct skid *skid = search.skid;
	__u64 least = STRAIGHT_BYTES + 1;
	__u32 added = 0;

#pragma unroll
	for (__u32 level = 0; level <= MAX_ADDED_FRAMES; level++) {
		__u64 frame = frame_at(search.sample, search.stack, level);
		__u64 distance = frame > skid->high ? frame - skid->high : 0;

		if (frame >= skid->low && distance < least) {
			least = distance;
			added = level;
		}
	}
	search.stack->next_frame += added;
	skid->found = least <= STRAIGHT_BYTES;
}

/* Most samples lie in the straight code after the newest entry, and need no search. */
INLINE bool follows_newest_entry(const struct search search)
{
	__u64 target = search.sample->entries[0].to;

	return frame_at(search.sample, search.stack, 0) - target <= STRAIGHT_BYTES &&
	       frame_at(search.sample, search.stack, 1) - target - 1 >= STRAIGHT_BYTES;
}

GLOBAL int skid_undo(struct sample *sample, struct sample_state *state)
{
	struct search search = { .sample = sample };
	struct skid *skid;
	bool in_kernel;

	if (!sample || !state)
		return 0;

	/* If the sample has no kernel frames, the task left the kernel after the newest entry. */
	in_kernel =
		sample->entries[0].to >= kernel_start &&
		sample->depth[sample->flags & SAMPLE_GUEST ? CONTEXT_GUEST_KERNEL : CONTEXT_KERNEL];
	search.stack = in_kernel ? &state->kernel : &state->user;
	if (search.stack->next_frame >= search.stack->end_frame || follows_newest_entry(search))
		return 0;

	search.skid = skid = &state->skid;
	*skid = (struct skid){ .in_kernel = in_kernel };
	bpf_loop(sample->entry_count, search_entry, &search, 0);
	search.stack->pushed_count = 0;
	if (!skid->anchor)
		return 0;
	if (!skid->found)
		find_function(search);

	for (__u32 i = MAX_REMOVED_FRAMES; i > 0; i--)
		if (i <= skid->removed_count)
			stack_push(search.stack, skid->removed[i - 1]);
	state->approximate = !skid->found || skid->removed_count;
	return 0;
}
