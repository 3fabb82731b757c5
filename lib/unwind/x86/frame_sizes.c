/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Works out rules for code that has no description, such as musl's, from its instructions.
 *
 * The frame is empty at a `ret`, so its size is known wherever a path leads to one through
 * instructions whose effect on rsp is known. That needs no symbols, and covers the cases of a
 * switch. Code that never returns gets its sizes from the other direction, from where its function
 * begins. What remains unknown, as after an alloca, is left to frame pointers.
 */
#include "bpf/lookahead/x86/decode.h"
#include "lib/unwind/architecture.h"

#define WORD 8
#define STACK_ALIGNMENT 16
#define MAX_FRAME_SIZE (1 << 24)
#define NO_TARGET UINT32_MAX
#define RBP_IN_PLACE 0

/* Each pass follows any number of jumps in one direction, and one in the other. */
#define MAX_PASSES 16

/* After bytes that it does not know, decoding is back in step within about this many. */
#define RESYNC_DISTANCE 32

#define ENDBR_PREFIX 0xf3
#define SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"

enum flow {
	FLOW_ON, /* to the next instruction, and to the target if there is one */
	FLOW_CALL,
	FLOW_LAST_CALL, /* of a function that never returns */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_PADDING, /* a no-op that nothing before it leads to */
	FLOW_BARRIER, /* nothing is known of it, and no size passes through it */
};

enum rbp_effect {
	RBP_KEPT,
	RBP_PUSHED,
	RBP_POPPED,
	RBP_ZEROED,
	RBP_FROM_RSP,
	RBP_CHANGED,
};

/* The frame before an instruction runs. */
struct frame {
	int32_t size;   /* the bytes between rsp and the return address */
	int32_t rbp_at; /* the size just after the caller's rbp was pushed; or RBP_IN_PLACE */
	enum {
		FRAME_UNREACHED,
		FRAME_KNOWN,
		FRAME_UNKNOWN,
		FRAME_OUTERMOST,
	} kind;
};

struct step {
	uint64_t address; /* the first member, for address_order */
	struct frame frame;
	int32_t growth;  /* of the frame */
	uint32_t target; /* an offset in the code, and then the number of a step */
	uint32_t callee; /* where a direct call goes, even outside the code; or 0 */
	uint8_t flow;
	uint8_t rbp_effect;
	bool growth_unknown;
	bool no_op;
	bool refers; /* the target is called, or its address is taken */
	bool jumped_to;
	bool fixed; /* no path from a function's start overrules the frame */
};

struct analysis {
	const struct undescribed_code *code;
	struct step *steps;
	size_t count;
};

static const struct frame empty_frame = { .kind = FRAME_KNOWN };

static bool writes(const struct instruction *instruction, enum slot slot)
{
	bool swaps =
		instruction->operation == OP_EXCHANGE || instruction->operation == OP_EXCHANGE_ADD;

	return instruction->destination == slot || (swaps && instruction->second == slot) ||
	       instruction->operation == OP_LEAVE;
}

static void find_growth(const struct instruction *instruction, struct step *step)
{
	bool by_constant = instruction->size == WORD && instruction->second == SLOT_IMMEDIATE &&
			   llabs(instruction->immediate) < MAX_FRAME_SIZE;

	if (!writes(instruction, SLOT_RSP))
		step->growth = instruction->operation == OP_PUSH  ? WORD
			       : instruction->operation == OP_POP ? -WORD
								  : 0;
	else if (by_constant && instruction->operation == OP_SUBTRACT)
		step->growth = (int32_t)instruction->immediate;
	else if (by_constant && instruction->operation == OP_ADD)
		step->growth = (int32_t)-instruction->immediate;
	else
		step->growth_unknown = true;
}

static enum rbp_effect rbp_effect_of(const struct instruction *instruction)
{
	if (instruction->operation == OP_PUSH && instruction->first == SLOT_RBP)
		return RBP_PUSHED;
	if (!writes(instruction, SLOT_RBP))
		return RBP_KEPT;
	if (instruction->operation == OP_POP)
		return RBP_POPPED;
	if (instruction->operation == OP_MOVE && instruction->second == SLOT_RSP)
		return RBP_FROM_RSP;
	return instruction->operation == OP_XOR && instruction->first == SLOT_ZERO ? RBP_ZEROED
										   : RBP_CHANGED;
}

/* `next` is the offset of the instruction after this one. */
static void find_flow(const struct instruction *instruction, uint64_t next, struct step *step)
{
	uint64_t target = next + instruction->immediate;
	bool indirect = instruction->variant == VARIANT_INDIRECT;

	switch (instruction->operation) {
	case OP_CALL:
	case OP_JUMP:
		step->refers = instruction->operation == OP_CALL;
		step->flow = step->refers ? FLOW_CALL : FLOW_JUMP;
		step->callee = step->refers && !indirect ? target : 0;
		step->target = indirect ? NO_TARGET : min(target, NO_TARGET);
		break;
	case OP_JUMP_IF:
	case OP_JUMP_IF_ZERO:
		step->target = min(target, NO_TARGET);
		break;
	case OP_RETURN:
		step->flow = FLOW_RETURN;
		break;
	case OP_TRAP:
	case OP_UNSUPPORTED:
		step->flow = FLOW_BARRIER;
		break;
	default:
		step->refers = instruction->second == SLOT_ADDRESS && instruction->base == SLOT_IP;
		if (step->refers)
			step->target = min(next + instruction->displacement, NO_TARGET);
	}
}

static bool goes_on(const struct step *step)
{
	return step->flow == FLOW_ON || step->flow == FLOW_CALL;
}

/* BPF knows the code that a signal handler returns to, if the byte before it has no rule. */
static bool leads_to_sigreturn(const struct code *bytes, const struct instruction *instruction)
{
	return memcmp(bytes->bytes + instruction->length, SIGRETURN, sizeof(SIGRETURN) - 1) == 0 ||
	       memcmp(bytes->bytes, SIGRETURN, sizeof(SIGRETURN) - 1) == 0;
}

static void decode(struct analysis *analysis)
{
	const struct undescribed_code *code = analysis->code;
	bool reached = false;

	for (size_t at = 0, trusted_from = 0; at < code->size;) {
		struct step *step = APPEND(analysis->steps, analysis->count);
		struct instruction instruction;
		struct code bytes = { 0 };

		memcpy(bytes.bytes, code->bytes + at, min(sizeof(bytes.bytes), code->size - at));
		lookahead_decode(&bytes, &instruction);
		*step = (struct step){ .address = code->address + at,
				       .target = NO_TARGET,
				       .rbp_effect = rbp_effect_of(&instruction) };
		step->no_op = instruction.operation == OP_NOP && bytes.bytes[0] != ENDBR_PREFIX;
		find_growth(&instruction, step);
		find_flow(&instruction, at + instruction.length, step);

		if (!instruction.length)
			trusted_from = at + RESYNC_DISTANCE;
		if (at < trusted_from || leads_to_sigreturn(&bytes, &instruction))
			*step = (struct step){ .address = step->address,
					       .target = NO_TARGET,
					       .flow = FLOW_BARRIER };
		else if (!reached && step->no_op)
			step->flow = FLOW_PADDING;
		step->fixed = step->flow >= FLOW_PADDING;
		reached = goes_on(step);
		at += max(instruction.length, 1);
	}
}

static struct step *step_at(const struct analysis *analysis, uint64_t address)
{
	size_t number = FIRST_FROM(analysis->steps, analysis->count, address);

	return number < analysis->count && analysis->steps[number].address == address
		       ? &analysis->steps[number]
		       : NULL;
}

/* A call goes to a function's start. A symbol or a pointer does, if no other code leads there. */
static void begin_function(const struct analysis *analysis, struct step *step, bool called)
{
	if (!step || step->fixed)
		return;
	if (called || (!step->jumped_to &&
		       (step == analysis->steps || step[-1].flow != FLOW_ON || step[-1].no_op))) {
		step->frame = empty_frame;
		step->fixed = true;
	}
}

static void find_targets(const struct analysis *analysis)
{
	const struct undescribed_code *code = analysis->code;
	struct step *end = analysis->steps + analysis->count;

	for (struct step *step = analysis->steps; step < end; step++) {
		struct step *target = step->target < code->size
					      ? step_at(analysis, code->address + step->target)
					      : NULL;

		step->target = target ? target - analysis->steps : NO_TARGET;
		if (target && !step->refers)
			target->jumped_to = true;
	}
}

static void find_starts(const struct analysis *analysis)
{
	const struct undescribed_code *code = analysis->code;

	for (struct step *step = analysis->steps; step < analysis->steps + analysis->count; step++)
		if (step->refers && step->target != NO_TARGET)
			begin_function(analysis, &analysis->steps[step->target], step->callee);
	for (size_t i = FIRST_FROM(code->exported, code->exported_count, code->address);
	     i < code->exported_count && code->exported[i] - code->address < code->size; i++)
		begin_function(analysis, step_at(analysis, code->exported[i]), false);
}

/* Whether a call is followed by what can only be other code: an empty frame, or unused padding. */
static bool ends_its_code(const struct analysis *analysis, const struct step *call)
{
	const struct step *next = call + 1, *end = analysis->steps + analysis->count;

	while (next < end && next->no_op)
		next++;
	if (next == end)
		return false;
	if (next->frame.kind == FRAME_KNOWN)
		return !next->frame.size && !call->fixed;
	return next > call + 1 && !next->jumped_to && next->address % STACK_ALIGNMENT == 0;
}

/* A function that does not return to one of its callers returns to none. */
static void find_last_calls(const struct analysis *analysis)
{
	AUTO_DICT struct dict callees = DICT_OF(struct { uint32_t key; });
	struct step *end = analysis->steps + analysis->count;

	for (struct step *step = analysis->steps; step < end; step++)
		if (step->callee && ends_its_code(analysis, step))
			dict_add(&callees, &step->callee);
	for (struct step *step = analysis->steps; step < end; step++)
		if (step->callee && !step->fixed && dict_get(&callees, &step->callee))
			step->flow = FLOW_LAST_CALL;
}

static struct step *next_of(const struct analysis *analysis, struct step *step)
{
	return goes_on(step) && step + 1 < analysis->steps + analysis->count ? step + 1 : NULL;
}

static struct step *jump_of(const struct analysis *analysis, const struct step *step)
{
	return step->refers || step->target == NO_TARGET ? NULL : &analysis->steps[step->target];
}

static bool is_sound(const struct frame *frame)
{
	return frame->rbp_at <= frame->size && frame->size < MAX_FRAME_SIZE;
}

/* Such code restores rbp in some other way, as V8's does from its frame pointer. */
static bool loses_rbp(const struct step *step, const struct frame *frame)
{
	return step->rbp_effect > RBP_PUSHED && frame->rbp_at == RBP_IN_PLACE;
}

/*
 * What follows a call that never returns may be another function. A call is made with the stack
 * aligned, and so never from the empty frame that such code has.
 */
static bool take_from_successor(struct step *step, const struct step *successor)
{
	struct frame frame;

	if (!successor || successor->frame.kind != FRAME_KNOWN || step->growth_unknown)
		return false;

	frame = successor->frame;
	if (step->rbp_effect == RBP_PUSHED && frame.rbp_at == frame.size && frame.size)
		frame.rbp_at = RBP_IN_PLACE;
	frame.size -= step->growth;
	if (step->rbp_effect == RBP_POPPED && frame.rbp_at == RBP_IN_PLACE)
		frame.rbp_at = frame.size;
	if (loses_rbp(step, &frame) || !is_sound(&frame) ||
	    (step->flow == FLOW_CALL && frame.size % STACK_ALIGNMENT != WORD))
		return false;

	step->frame = frame;
	step->fixed = true;
	return true;
}

static bool pass_backward(const struct analysis *analysis)
{
	bool changed = false;

	for (struct step *step = analysis->steps + analysis->count; step-- > analysis->steps;) {
		if (step->flow == FLOW_RETURN) {
			step->frame = empty_frame;
			step->fixed = true;
		}
		if (!step->fixed)
			changed |= take_from_successor(step, next_of(analysis, step)) ||
				   take_from_successor(step, jump_of(analysis, step));
	}
	return changed;
}

/* The ABI asks the outermost frame to clear rbp, which any other would have to save first. */
static struct frame frame_after(const struct step *step)
{
	const struct frame unknown = { .kind = FRAME_UNKNOWN };
	struct frame frame = step->frame;

	if (frame.kind == FRAME_OUTERMOST && step->flow == FLOW_CALL)
		return unknown;
	if (frame.kind != FRAME_KNOWN)
		return frame;
	if (step->rbp_effect == RBP_ZEROED && !frame.size && frame.rbp_at == RBP_IN_PLACE)
		return (struct frame){ .kind = FRAME_OUTERMOST };

	/* A frame pointer is the safer guide: in V8's code, for one, callees pop their arguments.
	 */
	if (step->rbp_effect == RBP_FROM_RSP && frame.size == WORD && frame.rbp_at == WORD)
		return unknown;

	if (loses_rbp(step, &frame))
		return unknown;

	if (step->rbp_effect == RBP_POPPED && frame.rbp_at == frame.size)
		frame.rbp_at = RBP_IN_PLACE;
	frame.size += step->growth;
	if (step->rbp_effect == RBP_PUSHED && frame.rbp_at == RBP_IN_PLACE)
		frame.rbp_at = frame.size;
	return step->growth_unknown || !is_sound(&frame) ? unknown : frame;
}

/* Where two paths disagree, neither is believed. */
static bool give_to_successor(struct step *successor, struct frame frame)
{
	if (!successor || successor->fixed || successor->frame.kind == FRAME_UNKNOWN ||
	    memcmp(&successor->frame, &frame, sizeof(frame)) == 0)
		return false;

	successor->frame = successor->frame.kind == FRAME_UNREACHED
				   ? frame
				   : (struct frame){ .kind = FRAME_UNKNOWN };
	return true;
}

static bool pass_forward(const struct analysis *analysis)
{
	bool changed = false;

	for (struct step *step = analysis->steps; step < analysis->steps + analysis->count;
	     step++) {
		if (step->frame.kind == FRAME_UNREACHED)
			continue;
		changed |= give_to_successor(next_of(analysis, step), frame_after(step));
		changed |= give_to_successor(jump_of(analysis, step), frame_after(step));
	}
	return changed;
}

/* Returns whether the passes came to an end. */
static bool repeat(const struct analysis *analysis, bool (*pass)(const struct analysis *analysis))
{
	for (int turn = 0; turn < MAX_PASSES; turn++)
		if (!pass(analysis))
			return true;
	return false;
}

static struct unwind_rule rule_of(const struct frame *frame)
{
	struct unwind_rule rule = cfi_rule_at_entry();

	if (frame->kind != FRAME_KNOWN)
		return (struct unwind_rule){ .kind = frame->kind == FRAME_OUTERMOST
							     ? UNWIND_OUTERMOST
							     : UNWIND_UNDESCRIBED };

	rule.cfa.offset = frame->size + WORD;
	rule.rbx = (struct unwind_value){ .base = UNWIND_NO_REGISTER };
	if (frame->rbp_at != RBP_IN_PLACE)
		rule.rbp = (struct unwind_value){ .base = UNWIND_CFA,
						  .offset = -frame->rbp_at - WORD,
						  .load = true };
	return rule;
}

/* A fiber's first function may be made to return to just after a jump, where no call does. */
static void add_rows(const struct analysis *analysis, bool settled, struct unwind_rows *rows)
{
	const struct undescribed_code *code = analysis->code;
	const struct unwind_rule none = { .kind = UNWIND_UNDESCRIBED };
	uint64_t shift = code->offset - code->address;

	for (size_t i = 0; i < analysis->count; i++) {
		const struct step *step = &analysis->steps[i];
		struct unwind_rule rule = step->fixed || settled ? rule_of(&step->frame) : none;

		unwind_rows_add(rows, step->address + shift, &rule);
		if (step->flow == FLOW_JUMP && step->target == NO_TARGET && i + 1 < analysis->count)
			unwind_rows_add(rows, step[1].address - 1 + shift, &none);
	}
	unwind_rows_add(rows, code->offset + code->size, &none);
}

void frame_sizes_find(const struct undescribed_code *code, struct unwind_rows *rows)
{
	struct analysis analysis = { .code = code };

	decode(&analysis);
	if (!analysis.count)
		return;

	find_targets(&analysis);
	repeat(&analysis, pass_backward);
	find_starts(&analysis);
	find_last_calls(&analysis);
	repeat(&analysis, pass_backward);
	add_rows(&analysis, repeat(&analysis, pass_forward), rows);
	free(analysis.steps);
}
