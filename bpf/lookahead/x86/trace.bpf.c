/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The interpreter's loop: fetch, execute, and record each taken branch.
 *
 * Nothing is guessed. When the path depends on something unknown, the trace ends there and keeps
 * what it has.
 */
#include "bpf/lookahead/trace.h"
#include "bpf/lookahead/x86/execute.h"
#include "bpf/lookahead/x86/fetch.h"

/* More steps in a callback spread its cost, but the verifier checks each of them apart. */
#define STEPS_PER_TURN 8

/* A per-CPU value holds 32 KiB at most, which is too little for both of these. */
PER_CPU(lookahead_machine, struct machine);
PER_CPU(lookahead_fetcher, struct fetcher);

#ifdef __bpf__
#define OWN(name) bpf_map_lookup_elem(&lookahead_##name, &(const __u32){ 0 })
#else
#define OWN(name) (&lookahead_##name)
#endif

/*
 * The counters are in the machine, and not here on the stack, where the verifier would follow
 * their values around the loop.
 */
struct trace {
	struct machine *machine;
	struct fetcher *fetcher;
	struct sample *sample;
};

/* Returns the last entry written. The array fills backwards, so that it ends up newest first. */
INLINE struct entry *newest_entry(const struct trace *trace)
{
	return &BOUNDED(trace->sample->entries, trace->machine->progress.room);
}

INLINE void record(const struct trace *trace, __u64 from, __u32 type, __u32 length)
{
	struct machine *machine = trace->machine;
	struct entry entry = { .from = from, .to = machine->slots[SLOT_IP].bits, .type = type };

	if (type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL)
		entry.length = length;
	machine->progress.room--;
	*newest_entry(trace) = entry;
	flips_add(&machine->flips, entry.from, entry.to);
}

/* Runs one instruction, and returns whether the trace goes on. */
INLINE bool step(const struct trace *trace, struct machine *machine)
{
	__u64 address = machine->slots[SLOT_IP].bits;
	const struct instruction *instruction;
	__u32 taken = NOT_TAKEN;
	int stop;

	machine->progress.steps++;
	stop = fetch(trace->fetcher, machine, &instruction);
	if (likely(!stop))
		stop = execute(machine, instruction, &taken);
	if (likely(!stop)) {
		if (taken == NOT_TAKEN)
			return true;
		record(trace, address, taken, instruction->length);
		if (machine->progress.room)
			return true;
	}
	machine->progress.stop = stop;
	machine->progress.stopped_at = address;
	return false;
}

static long take_turn(__u32 turn, const struct trace *trace)
{
	struct machine *machine = trace->machine;

	(void)turn;
#pragma GCC unroll 1
	for (__u32 i = 0; i < STEPS_PER_TURN; i++) {
		if (!step(trace, machine))
			return LOOP_STOP;
	}
	machine->progress.steps_left -= STEPS_PER_TURN;
	return machine->progress.steps_left > 0 ? LOOP_NEXT : LOOP_STOP;
}

static long close_gap(__u32 index, const struct trace *trace)
{
	struct sample *sample = trace->sample;

	BOUNDED(sample->entries, index) =
		BOUNDED(sample->entries, index + trace->machine->progress.room);
	return LOOP_NEXT;
}

INLINE void finish(struct trace *trace, __u32 depth)
{
	struct progress *progress = &trace->machine->progress;

	if (progress->stop == LOOKAHEAD_STEP_LIMIT)
		progress->stopped_at = trace->machine->slots[SLOT_IP].bits;

	/* Drop the last branch if its target is not code. Earlier targets have been fetched. */
	if (progress->room < depth &&
	    lookahead_code_kind(trace->fetcher, newest_entry(trace)->to) == NOT_CODE) {
		progress->stopped_at = newest_entry(trace)->from;
		progress->room++;
		progress->stop = LOOKAHEAD_NOT_CODE;
	}
	if (progress->stop != LOOKAHEAD_COMPLETE &&
	    lookahead_code_kind(trace->fetcher, progress->stopped_at) != NOT_CODE)
		trace->sample->stopped_at = progress->stopped_at;

	trace->sample->entry_count = depth - progress->room;
	if (progress->room)
		bpf_loop(trace->sample->entry_count, close_gap, trace, 0);
}

INLINE struct lookahead_work work_of(const struct machine *machine)
{
	return (struct lookahead_work){
		.steps = machine->progress.steps,
		.lines = machine->memory.line_count - 1,
		.not_taken = machine->progress.not_taken,
		.flips = machine->flips.count,
		.stalled = machine->memory.stalls.total,
	};
}

INLINE __u32 depth_of(const struct lookahead_start *start)
{
	if (start->depth < LOOKAHEAD_MIN_DEPTH)
		return LOOKAHEAD_MIN_DEPTH;
	return start->depth < LOOKAHEAD_MAX_DEPTH ? start->depth : LOOKAHEAD_MAX_DEPTH;
}

GLOBAL int lookahead_trace(struct lookahead_start *start, struct sample *sample)
{
	struct trace trace = { OWN(machine), OWN(fetcher), sample };
	struct progress *progress;

	if (!sample)
		return LOOKAHEAD_INTERNAL;
	sample->entry_count = 0;
	sample->stopped_at = 0;
	if (!start || !trace.machine || !trace.fetcher)
		return LOOKAHEAD_INTERNAL;

	lookahead_reset(trace.machine, start);
	fetcher_reset(trace.fetcher);
	progress = &trace.machine->progress;
	*progress = (struct progress){ .room = depth_of(start), .stop = LOOKAHEAD_STEP_LIMIT };
	progress->steps_left = progress->room * LOOKAHEAD_STEPS_PER_BRANCH;

	bpf_loop(progress->steps_left / (__u32)STEPS_PER_TURN, take_turn, &trace, 0);
	finish(&trace, depth_of(start));
	start->work = work_of(trace.machine);
	memory_calibrate(&trace.machine->memory);
	return progress->stop;
}
