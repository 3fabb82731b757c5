/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/stack_copy.h"

#include "lib/unwind/architecture.h"

#define WORD 8
#define STACK_ALIGNMENT 16

const char stack_copy_architecture[] = "x86_64";

/* perf's numbers for the registers, in the order of DWARF's. */
static const uint8_t perf_numbers[UNWIND_CFA] = { 0,  3,  2,  1,  4,  5,  6,  7, 16,
						  17, 18, 19, 20, 21, 22, 23, 8 };

/* A value that the walk may not have, and why. */
struct value {
	uint64_t word;
	bool is_known;
	bool is_unreadable;
};

struct walk {
	struct cursor stack;
	uint64_t stack_start;
	struct value registers[UNWIND_NO_REGISTER];
	bool is_exact;   /* the frame was interrupted, so its address is no return address */
	bool is_chained; /* the frame was reached by a frame pointer */
};

static struct value sampled(const struct stack_copy *copy, unsigned int perf_number)
{
	struct cursor registers = copy->registers;
	uint64_t word;

	take_array(&registers,
		   __builtin_popcountll(copy->register_mask & ((1ULL << perf_number) - 1)), WORD);
	word = take_u64(&registers);
	return (struct value){ word,
			       (copy->register_mask >> perf_number & 1) && !registers.overrun };
}

static struct value load(const struct walk *walk, struct value address)
{
	struct cursor stack = walk->stack;
	uint64_t word;

	if (!address.is_known)
		return address;
	take_bytes(&stack, address.word - walk->stack_start);
	word = take_u64(&stack);
	return (struct value){ word, !stack.overrun, stack.overrun };
}

static struct value sum(const struct walk *walk, unsigned int base, int64_t offset)
{
	struct value value =
		base < UNWIND_NO_REGISTER ? walk->registers[base] : (struct value){ 0 };

	value.word += offset;
	return value;
}

static struct value find_frame(const struct walk *walk, const struct unwind_rule *rule)
{
	struct value cfa = sum(walk, rule->cfa.base, rule->cfa.offset);

	if (rule->cfa.load) {
		cfa = load(walk, cfa);
		cfa.word += rule->cfa.addend;
	} else if (rule->kind == UNWIND_PLT &&
		   walk->registers[UNWIND_RIP].word % UNWIND_PLT_ENTRY_SIZE >=
			   (uint64_t)rule->cfa.addend) {
		cfa.word += WORD;
	}
	return cfa;
}

/*
 * An epilogue's rules still give a slot for a register that has been popped. That slot is below the
 * stack pointer, and so not in the copy, but the register has its value again.
 */
static struct value restore(const struct walk *walk, const struct unwind_value *rule,
			    enum unwind_register number)
{
	struct value value = sum(walk, rule->base, rule->offset);

	if (!rule->load)
		return value;
	if (value.is_known && value.word < walk->stack_start)
		return walk->registers[number];
	return load(walk, value);
}

static struct unwind_rule frame_pointer_rule(void)
{
	struct unwind_rule rule = cfi_rule_at_entry();

	rule.cfa = (struct unwind_value){ .base = UNWIND_RBP, .offset = 2 * WORD };
	rule.rbp = (struct unwind_value){ .base = UNWIND_CFA, .offset = -2 * WORD, .load = true };
	rule.rbx = (struct unwind_value){ .base = UNWIND_NO_REGISTER };
	return rule;
}

static bool cut(struct unwound *result, enum counter reason)
{
	result->reason = reason;
	return false;
}

static bool end(struct unwound *result)
{
	result->is_whole = true;
	return false;
}

static bool cut_for_lack_of(struct unwound *result, struct value value)
{
	return cut(result, value.is_unreadable ? COUNT_CUT_UNREADABLE : COUNT_CUT_UNSUPPORTED);
}

/* Code with no frame pointer leaves anything in rbp, so it must point to an older frame. */
static bool has_frame_pointer(const struct walk *walk, struct unwound *result)
{
	struct value rbp = walk->registers[UNWIND_RBP];

	if (!rbp.is_known)
		return cut_for_lack_of(result, rbp);
	if (!rbp.word && walk->is_chained)
		return end(result);
	if (rbp.word < walk->registers[UNWIND_RSP].word || rbp.word % WORD)
		return cut(result, COUNT_CUT_NO_CALLER);
	return true;
}

/* Moves to the caller's frame, or says in `result` why there is none. */
static bool step(struct walk *walk, struct unwind_rule rule, struct unwound *result)
{
	bool is_chained = rule.kind == UNWIND_UNDESCRIBED;
	struct value cfa, address, rbp, rbx;

	if (rule.kind == UNWIND_OUTERMOST)
		return end(result);
	if (is_chained && !has_frame_pointer(walk, result))
		return false;
	if (is_chained)
		rule = frame_pointer_rule();
	if (rule.kind != UNWIND_CALL && rule.kind != UNWIND_PLT && rule.kind != UNWIND_SIGNAL)
		return cut(result, COUNT_CUT_UNSUPPORTED);

	walk->registers[UNWIND_CFA] = cfa = find_frame(walk, &rule);
	address = sum(walk, rule.return_base, rule.return_offset);
	if (rule.return_base == UNWIND_CFA || rule.return_base == UNWIND_RSP)
		address = load(walk, address);
	if (!cfa.is_known || !address.is_known)
		return cut_for_lack_of(result, cfa.is_known ? address : cfa);

	/* Some fibers begin with a return address of 0. */
	if (!address.word && !is_chained && rule.cfa.offset > WORD &&
	    cfa.word % STACK_ALIGNMENT == 0)
		return end(result);

	rbp = restore(walk, &rule.rbp, UNWIND_RBP);
	rbx = restore(walk, &rule.rbx, UNWIND_RBX);
	*walk = (struct walk){
		walk->stack,
		walk->stack_start,
		{ [UNWIND_RIP] = address,
		  [UNWIND_RSP] = cfa,
		  [UNWIND_RBP] = rbp,
		  [UNWIND_RBX] = rbx },
		.is_exact = rule.kind == UNWIND_SIGNAL,
		.is_chained = is_chained,
	};
	return true;
}

struct unwound stack_copy_unwind(const struct stack_copy *copy, rule_finder *find, void *context,
				 __u64 *frames, size_t room)
{
	struct walk walk = { copy->stack, .is_exact = true };
	struct unwound result = { .reason = COUNT_STACKS_CUT };

	for (size_t i = 0; i < LENGTH(perf_numbers); i++)
		walk.registers[i] = sampled(copy, perf_numbers[i]);
	if (!walk.registers[UNWIND_RIP].is_known || !walk.registers[UNWIND_RSP].is_known)
		return result;

	walk.stack_start = walk.registers[UNWIND_RSP].word;
	for (bool goes_on = true; goes_on && result.count < room;) {
		uint64_t own = walk.registers[UNWIND_RIP].word - !walk.is_exact;
		struct unwind_rule rule;
		enum code_state state = find(own, &rule, context);

		if (state == CODE_NOT_MAPPED && result.count) {
			cut(&result, COUNT_CUT_NO_CALLER);
			break;
		}

		frames[result.count] = own + (result.count > 0);
		result.count++;
		if (state != CODE_HAS_RULE)
			goes_on = cut(&result, COUNT_CUT_NO_TABLE);
		else if (!copy->is_64_bit)
			goes_on = cut(&result, COUNT_CUT_UNSUPPORTED);
		else
			goes_on = step(&walk, rule, &result);
	}
	return result;
}
