/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One step up a stack: from a frame's registers and its rule to the registers of its caller. */
#include "bpf/unwind/x86/frame.h"

#define STACK_ALIGNMENT 16
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Copies the stack from an address on. It stays within one page, since the next may be absent. */
GLOBAL int unwind_copy_stack(struct unwinding *state, __u64 address)
{
	__u64 size = USER_PAGE_SIZE - address % USER_PAGE_SIZE;

	if (!state)
		return false;

	state->last_read = USER_UNREADABLE;
	if (address % sizeof(__u64))
		return false;

	pin(size);
	if (size > STACK_COPY_SIZE)
		size = STACK_COPY_SIZE;
	state->last_read = user_read_in_page(state->stack_copy, size, address);
	state->copy_start = address;
	state->copy_size = state->last_read == USER_READABLE ? size : 0;
	return state->copy_size != 0;
}

INLINE bool read_word(struct unwinding *state, __u64 *word, __u64 address)
{
	__u64 at = address - state->copy_start;

	if (at >= state->copy_size || at % sizeof(__u64)) {
		if (!unwind_copy_stack(state, address))
			return false;
		at = 0;
	}
	*word = BOUNDED(state->stack_copy, at / sizeof(__u64));
	return true;
}

/* Loads a register whose value was deferred. Returns STEP_ON once it holds its value. */
INLINE int settle(struct unwinding *state, __u32 number)
{
	__u64 word;

	if (!(state->known & BIT(number)))
		return COUNT_CUT_UNSUPPORTED;
	if (!(state->deferred & BIT(number)))
		return STEP_ON;
	if (!read_word(state, &word, BOUNDED(state->registers, number)))
		return COUNT_CUT_UNREADABLE;

	BOUNDED(state->registers, number) = word;
	state->deferred &= ~BIT(number);
	return STEP_ON;
}

INLINE int find_frame(struct unwinding *state)
{
	const struct unwind_value *cfa = &state->rule.cfa;
	int outcome = settle(state, cfa->base);
	__u64 address;

	if (outcome != STEP_ON)
		return outcome;

	address = BOUNDED(state->registers, cfa->base) + cfa->offset;
	if (cfa->load) {
		if (!read_word(state, &address, address))
			return COUNT_CUT_UNREADABLE;
		address += cfa->addend;
	} else if (state->rule.kind == UNWIND_PLT &&
		   state->registers[UNWIND_RIP] % UNWIND_PLT_ENTRY_SIZE >= (__u64)cfa->addend) {
		address += sizeof(__u64);
	}

	state->registers[UNWIND_CFA] = address;
	state->known |= BIT(UNWIND_CFA);
	return STEP_ON;
}

struct restored {
	__u64 value;
	__u32 known;
	__u32 deferred;
};

/* Works out one of the caller's registers, and leaves this frame's as they are. */
INLINE void restore(struct unwinding *state, const struct unwind_value *value, __u32 number,
		    struct restored *restored)
{
	if (value->base == number && !value->load && !value->offset) {
		*restored = (struct restored){ state->registers[number], state->known & BIT(number),
					       state->deferred & BIT(number) };
	} else if (settle(state, value->base) == STEP_ON) {
		*restored =
			(struct restored){ BOUNDED(state->registers, value->base) + value->offset,
					   BIT(number), value->load ? BIT(number) : 0 };
	}
}

/*
 * Some fibers begin with a return address of 0. Assembly that does not describe its pushes can seem
 * to have one too, so the rule must be that of a frame, and of one that the ABI allows.
 */
INLINE bool returns_nowhere(const struct unwinding *state)
{
	return !state->inferred && state->rule.kind == UNWIND_CALL &&
	       state->rule.cfa.offset > (__s32)sizeof(__u64) &&
	       state->registers[UNWIND_CFA] % STACK_ALIGNMENT == 0;
}

INLINE int leave_frame(struct unwinding *state)
{
	struct restored rbp = {}, rbx = {};
	__u32 base = state->rule.return_base;
	int outcome = settle(state, base);
	__u64 address;

	if (outcome != STEP_ON)
		return outcome;

	address = BOUNDED(state->registers, base) + state->rule.return_offset;
	if ((base == UNWIND_CFA || base == UNWIND_RSP) && !read_word(state, &address, address))
		return COUNT_CUT_UNREADABLE;
	if (!address && returns_nowhere(state))
		return STEP_WHOLE;

	restore(state, &state->rule.rbp, UNWIND_RBP, &rbp);
	restore(state, &state->rule.rbx, UNWIND_RBX, &rbx);
	state->registers[UNWIND_RIP] = address;
	state->registers[UNWIND_RSP] = state->registers[UNWIND_CFA];
	state->registers[UNWIND_RBP] = rbp.value;
	state->registers[UNWIND_RBX] = rbx.value;
	state->known = BIT(UNWIND_RIP) | BIT(UNWIND_RSP) | rbp.known | rbx.known;
	state->deferred = rbp.deferred | rbx.deferred;
	state->exact = state->rule.kind == UNWIND_SIGNAL;
	return STEP_ON;
}

/* Checks that rbp points to an older frame, as code with no frame pointer leaves anything in it. */
INLINE int check_frame_pointer(struct unwinding *state)
{
	int outcome = settle(state, UNWIND_RBP);
	__u64 rbp = state->registers[UNWIND_RBP];

	if (outcome != STEP_ON)
		return outcome;
	if (!rbp && state->chained)
		return STEP_WHOLE;
	return rbp >= state->registers[UNWIND_RSP] && rbp % sizeof(__u64) == 0
		       ? STEP_ON
		       : COUNT_CUT_NO_CALLER;
}

INLINE bool find_rule(struct unwinding *state, const struct code *code)
{
	__u64 offset = own_address(state) - code->start + code->offset;
	__u64 key = (__u64)code->table << 32 | offset;
	struct remembered_rule *remembered =
		&BOUNDED(state->rules, key * GOLDEN_RATIO >> (64 - REMEMBERED_RULE_BITS));

	if (!code->shape.height || offset >= UNWIND_NO_ROW) {
		state->rule.kind = UNWIND_UNDESCRIBED;
		return true;
	}
	if (remembered->key != key && !unwind_find_rule(code, offset, &remembered->rule))
		return false;

	remembered->key = key;
	state->rule = remembered->rule;
	return true;
}

/* Returns the first bytes of code at an address, or 0. */
INLINE __u64 read_code(__u64 address)
{
	__u64 bytes = 0;

	user_read(&bytes, sizeof(bytes), address);
	return bytes;
}

/*
 * A fiber's first function is given a return address that follows no call. That is believed only of
 * an address which a table's rule has led to, and only in a file: JIT compilers make up others.
 */
INLINE bool begins_fiber(const struct unwinding *state, const struct code *code)
{
	__u64 rip = state->registers[UNWIND_RIP], before;
	struct unwind_rule at_rip = {};

	if (state->exact || state->inferred || !code->shape.height ||
	    state->rule.kind == UNWIND_SIGNAL)
		return false;

	before = read_code(rip - sizeof(before));
	if (before)
		return !unwind_follows_call(before);

	/* Code that has never run may not be resident. It then has to be a function's start. */
	return unwind_find_rule(code, rip - code->start + code->offset, &at_rip) &&
	       at_rip.kind != UNWIND_UNDESCRIBED;
}

GLOBAL int unwind_choose_rule(struct unwinding *state, const struct code *code)
{
	if (!state || !code || code->missing || !find_rule(state, code))
		return COUNT_CUT_NO_TABLE;
	if (state->rule.kind == UNWIND_OUTERMOST)
		return STEP_WHOLE;
	if (state->rule.kind == UNWIND_UNSUPPORTED)
		return COUNT_CUT_UNSUPPORTED;
	if (state->rule.kind != UNWIND_UNDESCRIBED) {
		state->inferred = false;
		return STEP_ON;
	}

	unwind_infer_rule(read_code(state->registers[UNWIND_RIP]), state->exact, &state->rule);
	if (begins_fiber(state, code)) {
		state->exact = true;
		return STEP_WHOLE;
	}
	state->inferred = true;
	return STEP_ON;
}

GLOBAL int unwind_step(struct unwinding *state)
{
	int outcome = STEP_ON;
	bool chained;

	if (!state)
		return COUNT_CUT_UNSUPPORTED;

	chained = state->inferred && state->rule.cfa.base == UNWIND_RBP;
	if (chained)
		outcome = check_frame_pointer(state);
	state->chained = chained;

	if (outcome == STEP_ON)
		outcome = find_frame(state);
	return outcome == STEP_ON ? leave_frame(state) : outcome;
}

GLOBAL int unwind_step_32(struct unwinding *state)
{
	struct {
		__u32 ebp;
		__u32 return_address;
	} frame = {};
	__u64 ebp;

	if (!state)
		return COUNT_CUT_UNSUPPORTED;

	ebp = (__u32)state->registers[UNWIND_RBP];
	if (!ebp && state->chained)
		return STEP_WHOLE;
	if (ebp < (__u32)state->registers[UNWIND_RSP] || ebp % sizeof(__u32))
		return COUNT_CUT_NO_CALLER;
	state->last_read = user_read(&frame, sizeof(frame), ebp);
	if (state->last_read != USER_READABLE)
		return COUNT_CUT_UNREADABLE;

	state->registers[UNWIND_RIP] = frame.return_address;
	state->registers[UNWIND_RSP] = ebp + sizeof(frame);
	state->registers[UNWIND_RBP] = frame.ebp;
	state->exact = false;
	state->chained = true;
	return STEP_ON;
}
