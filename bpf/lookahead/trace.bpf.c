/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The interpreter's loop: fetch, execute, and record each taken branch.
 *
 * Nothing is guessed. When the path depends on something unknown, the trace ends there and keeps
 * what it has.
 */
#include "execute.h"
#include "fetch.h"
#include "lookahead.h"

/* More steps to a callback spread its cost, and the verifier checks each of them apart. */
#define STEPS_PER_TURN 8

/* A per-CPU value holds 32 KiB at most, which is too little for both. */
#ifdef __bpf__
#define SCRATCH(name)                                                                              \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                                           \
		__uint(max_entries, 1);                                                            \
		__type(key, __u32);                                                                \
		__type(value, struct name);                                                        \
	} lookahead_##name SEC(".maps")
#define OWN(name) bpf_map_lookup_elem(&lookahead_##name, &(const __u32){ 0 })
#else
#define SCRATCH(name) static struct name lookahead_##name
#define OWN(name) (&lookahead_##name)
#endif

SCRATCH(machine);
SCRATCH(fetcher);

/*
 * The counters are in the machine, and not here on the stack, where the verifier would follow
 * their values around the loop.
 */
struct trace {
	struct machine *machine;
	struct fetcher *fetcher;
	struct sample *sample;
};

/* Entries are written from the far end, so that a complete trace is already newest first. */
INLINE struct entry *newest_entry(const struct trace *trace)
{
	return &AT(trace->sample->entries, trace->machine->progress.room);
}

INLINE void record(const struct trace *trace, __u64 from, __u32 type, __u32 length)
{
	struct machine *machine = trace->machine;
	struct entry entry = { .from = from, .to = machine->slots[SLOT_IP].bits, .type = type };

	if (type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL)
		entry.length = length;
	machine->progress.room--;
	*newest_entry(trace) = entry;
}

/* Gives whether the trace goes on. */
INLINE bool step(const struct trace *trace, struct machine *machine)
{
	__u64 address = machine->slots[SLOT_IP].bits;
	const struct instruction *instruction;
	__u32 taken = NOT_TAKEN;
	int stop;

	machine->progress.steps++;
	stop = fetch(trace->fetcher, machine, &instruction);
	if (LIKELY(!stop))
		stop = execute(machine, instruction, &taken);
	if (LIKELY(!stop)) {
		if (taken == NOT_TAKEN)
			return true;
		record(trace, address, taken, instruction->length);
		if (machine->progress.room)
			return true;
	}
	machine->progress.stop = stop;
	return false;
}

static long take_turn(__u32 turn, const struct trace *trace)
{
	struct machine *machine = trace->machine;

	(void)turn;
#pragma GCC unroll 1
	for (__u32 i = 0; i < STEPS_PER_TURN; i++) {
		if (!step(trace, machine))
			return REPEAT_STOP;
	}
	machine->progress.allowance -= STEPS_PER_TURN;
	return machine->progress.allowance > 0 ? REPEAT_NEXT : REPEAT_STOP;
}

static long close_gap(__u32 index, const struct trace *trace)
{
	struct sample *sample = trace->sample;

	AT(sample->entries, index) = AT(sample->entries, index + trace->machine->progress.room);
	return REPEAT_NEXT;
}

INLINE void finish(struct trace *trace, __u32 depth)
{
	struct progress *progress = &trace->machine->progress;

	/* Every earlier target has been fetched from, so it is code. The last may be anything. */
	if (progress->room < depth &&
	    lookahead_code_kind(trace->fetcher, newest_entry(trace)->to) == NOT_CODE) {
		progress->room++;
		progress->stop = LOOKAHEAD_NOT_CODE;
	}

	trace->sample->entry_count = depth - progress->room;
	if (progress->room)
		repeat(trace->sample->entry_count, close_gap, trace);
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
	if (!start || !trace.machine || !trace.fetcher)
		return LOOKAHEAD_INTERNAL;

	lookahead_reset(trace.machine, start);
	fetcher_reset(trace.fetcher);
	progress = &trace.machine->progress;
	*progress = (struct progress){ .room = depth_of(start), .stop = LOOKAHEAD_STEP_LIMIT };
	progress->allowance = progress->room * LOOKAHEAD_STEPS_PER_BRANCH;

	repeat(progress->allowance / (__u32)STEPS_PER_TURN, take_turn, &trace);
	finish(&trace, depth_of(start));
	start->steps = progress->steps;
	return progress->stop;
}
