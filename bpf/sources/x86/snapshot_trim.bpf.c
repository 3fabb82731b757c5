/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Takes a kernel probe out of its own snapshot. The newest entries and the innermost frames are the
 * way from the probed place to the BPF program. The oldest entries may be the way back from an
 * earlier hit. What is left is the path, and the stack as it was just after the path's last branch.
 */
#include "bpf/aggregate/callers.h"
#include "bpf/sources/x86/snapshot.h"

/* No probe has more frames of its own than this. */
#define MAX_PROBE_FRAMES 8

/* With retbleed=stuff, calls land on a thunk in the padding before their function. */
#define PADDING_SIZE 16

/* The kernel functions that call tracepoints' programs or end a trampoline's, in address order. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROBE_MAX_FUNCTIONS);
	__type(key, __u32);
	__type(value, struct probe_function);
} probe_functions SEC(".maps");

struct pass {
	struct sample *sample;
	__u32 from;
	__u32 to;
};

/* The binary search has no branch, since the verifier would follow each of its outcomes. */
GLOBAL int is_probe_code(__u64 address)
{
	const struct probe_function *function;
	__u32 found = 0;

#pragma unroll
	for (__u32 step = PROBE_MAX_FUNCTIONS / 2; step; step /= 2) {
		__u32 index = found + step;
		__u64 below;

		function = bpf_map_lookup_elem(&probe_functions, &index);
		if (!function)
			return false;
		/* Every kernel address counts as below the 0 of an unused slot. */
		below = (address - function->start) >> 63;
		pin(below);
		found += step & (below - 1);
	}
	function = bpf_map_lookup_elem(&probe_functions, &found);
	return function && address - function->start < function->size;
}

/* Returns the return address of the tracepoint's call, or 0 if it is not among the frames. */
GLOBAL __u64 find_tracepoint(struct sample *sample, __u32 walked)
{
	bool in_probe = false;

	for (__u32 i = 0; sample && i < MAX_PROBE_FRAMES && i < walked; i++) {
		__u64 frame = BOUNDED(sample->frames, FIRST_WALKED_FRAME + i);

		if (is_probe_code(frame))
			in_probe = true;
		else if (in_probe)
			return frame;
	}
	return 0;
}

/*
 * Returns how many walked frames come before those of the caller's callers. The caller itself may
 * be missing: a walk by frame pointers skips it, as the probed function has not set up its frame.
 */
GLOBAL int count_inner_frames(struct sample *sample, __u32 walked, __u64 caller)
{
	for (__u32 i = 0; sample && i < MAX_PROBE_FRAMES && i < walked; i++) {
		__u64 frame = BOUNDED(sample->frames, FIRST_WALKED_FRAME + i);
		__u64 next = BOUNDED(sample->frames, FIRST_WALKED_FRAME + i + 1);

		if (frame == caller || (is_at_patch_site(frame) && next != caller))
			return (int)i + 1;
	}
	return 0;
}

static long move_frame(__u32 index, struct pass *pass)
{
	BOUNDED(pass->sample->frames, pass->to + index) =
		BOUNDED(pass->sample->frames, pass->from + index);
	return LOOP_NEXT;
}

GLOBAL int probe_trim_stack(struct sample *sample, __u32 walked, __u64 caller)
{
	struct pass pass = { .sample = sample };
	__u32 inner, outer;

	if (!sample)
		return 0;
	if (probe.kind == PROBE_TRACEPOINT)
		caller = find_tracepoint(sample, walked);

	inner = count_inner_frames(sample, walked, caller);
	outer = inner ? walked - inner : 0;
	if (!inner)
		sample->flags |= SAMPLE_STACK_CUT;

	if (probe.kind == PROBE_FUNCTION)
		sample->frames[pass.to++] = probe.start;
	if (caller)
		BOUNDED(sample->frames, pass.to++) = caller;
	pass.from = FIRST_WALKED_FRAME + inner;
	sample->depth[CONTEXT_KERNEL] = pass.to + outer;
	bpf_loop(outer, move_frame, &pass, 0);
	return 0;
}

/* AMD also records branches that were only speculated. Those mark no place in the path. */
INLINE bool was_executed(const struct entry *entry)
{
	return entry->spec != SPEC_WRONG_PATH;
}

/* Whether this is the first branch after the path, where the path's last cannot be told itself. */
INLINE bool follows_path(const struct sample *sample, const struct entry *entry)
{
	if (probe.kind == PROBE_TRACEPOINT)
		return sample->depth[CONTEXT_KERNEL] &&
		       entry->from + CALL_SIZE == sample->frames[0];
	return probe.kind == PROBE_RETURN && entry->to == probe.trampoline_gate;
}

/* A function's return is known by its target, since a tail call or a thunk may have made it. */
INLINE bool ends_path(const struct entry *entry)
{
	if (probe.kind == PROBE_FUNCTION)
		return probe.start - entry->to < PADDING_SIZE;
	return probe.kind == PROBE_RETURN && entry->to == probe.return_hook;
}

/* Whether the branch leads from a probe into the body of the probed function. */
INLINE bool resumes_function(const struct entry *entry)
{
	return (entry->to == probe.start + CALL_SIZE ||
		entry->to == probe.start + ENDBR_SIZE + CALL_SIZE) &&
	       (is_call(entry->type) || is_return(entry->type));
}

/* Returns the index of the path's newest entry, or the count if the probe has filled the record. */
GLOBAL int find_path_end(struct sample *sample)
{
	bool passed = false;

	if (!sample)
		return 0;
	for (__u32 i = 0; i < PROBE_MAX_ENTRIES && i < sample->entry_count; i++) {
		const struct entry *entry = &BOUNDED(sample->entries, i);

		if (!was_executed(entry))
			continue;
		/* After an interrupt in a trampoline, the function's return is not to be found. */
		if (passed && probe.kind == PROBE_RETURN && !is_return(entry->type))
			break;
		if (passed || ends_path(entry))
			return (int)i;
		passed = follows_path(sample, entry);
	}
	return (int)sample->entry_count;
}

/*
 * Moves `to` past each entry of the path. The way back from an earlier hit ends with a return,
 * which probe code may have left to a thunk or a tail call: `from` is the oldest return so far.
 */
static long extend_path(__u32 unused, struct pass *pass)
{
	const struct entry *entry = &BOUNDED(pass->sample->entries, pass->to);

	(void)unused;
	if (was_executed(entry)) {
		if (resumes_function(entry))
			return LOOP_STOP;
		if (is_return(entry->type))
			pass->from = pass->to;
		if (is_probe_code(entry->from)) {
			pass->to = pass->from;
			return LOOP_STOP;
		}
	}
	pass->to++;
	return LOOP_NEXT;
}

static long move_entry(__u32 index, struct pass *pass)
{
	BOUNDED(pass->sample->entries, index) = BOUNDED(pass->sample->entries, pass->from + index);
	return LOOP_NEXT;
}

GLOBAL int probe_trim_entries(struct sample *sample)
{
	struct pass pass = { .sample = sample };
	__u32 count, first;

	if (!sample)
		return 0;

	count = sample->entry_count;
	first = pass.from = pass.to = find_path_end(sample);
	bpf_loop(count - first, extend_path, &pass, 0);
	sample->entry_count = pass.to - first;
	pass.from = first;
	bpf_loop(sample->entry_count, move_entry, &pass, 0);

	/* The probe has diverted the return, so what the hardware predicted says nothing. */
	if (probe.kind == PROBE_RETURN) {
		sample->entries[0].to = sample->frames[0];
		sample->entries[0].mispredicted = sample->entries[0].predicted = 0;
	}
	return (int)(count - sample->entry_count);
}
