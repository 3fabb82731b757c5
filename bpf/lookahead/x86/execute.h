/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs one instruction. The operations that make up nine tenths of real code are here, to be
 * inlined in the interpreter's loop; the others are a call away.
 */
#pragma once

#include "sample.h"

#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/memory.h"
#include "bpf/lookahead/x86/operations.h"

/* The branch type of an instruction that falls through. */
#define NOT_TAKEN BRANCH_UNKNOWN

/* Prepares for the ACCESS_UNUSUAL bits of an instruction, once its plain address is computed. */
int lookahead_unusual_operands(struct machine *machine, const struct instruction *instruction);

INLINE struct value address_of(const struct machine *machine, const struct instruction *instruction)
{
	struct value base = whole_slot(machine, instruction->base);
	struct value index = whole_slot(machine, instruction->index);

	return derived(base.bits + (index.bits << instruction->scale) + instruction->displacement,
		       base.unknown | index.unknown);
}

INLINE int prepare_operands(struct machine *machine, const struct instruction *instruction)
{
	struct value address = address_of(machine, instruction);
	__u32 access = instruction->access;

	machine->slots[SLOT_ADDRESS] = address;
	if (unlikely(access & ACCESS_UNUSUAL)) {
		lookahead_unusual_operands(machine, instruction);
		address = whole_slot(machine, SLOT_ADDRESS);
	}
	return access & ACCESS_LOAD ? load(machine, address, instruction->rm_size) : GO_ON;
}

/* The bytes of a value that are known to be zero. */
INLINE __u64 known_zeros(struct value value)
{
	return zero_bytes(value.bits) & ~value.unknown;
}

INLINE struct value logic(__u32 operation, struct value a, struct value b)
{
	struct value result = { a.bits ^ b.bits, a.unknown | b.unknown };

	if (operation == OP_AND) {
		result.bits = a.bits & b.bits;
		if (unlikely(result.unknown))
			result.unknown &= ~(known_zeros(a) | known_zeros(b));
	} else if (operation == OP_OR) {
		result.bits = a.bits | b.bits;
	}
	return result;
}

/* The bytes past the size can affect nothing here, so the operands need not be truncated. */
INLINE void calculate(struct machine *machine, const struct instruction *instruction)
{
	struct value a = whole_slot(machine, instruction->first);
	struct value b = whole_slot(machine, instruction->second), result;
	__u64 size = instruction->size, destination = instruction->destination;

	if (unlikely(a.unknown | b.unknown)) {
		a.unknown &= low_bits(size);
		b.unknown &= low_bits(size);
	}

	if (instruction->operation == OP_SUBTRACT) {
		result = subtract(machine, a, b, known(0), size, FLAGS_ALL);
	} else if (instruction->operation == OP_ADD) {
		result = add(machine, a, b, known(0), size, FLAGS_ALL);
	} else {
		result = logic(instruction->operation, a, b);
		set_logic_flags(machine, result, size);
	}
	if (destination != SLOT_NONE)
		write_slot(machine, destination, size, result);
}

INLINE void move(struct machine *machine, const struct instruction *instruction)
{
	struct value value = read_slot(machine, instruction->second, instruction->rm_size);

	if (likely(instruction->size >= 4))
		machine->slots[instruction->destination] = value;
	else
		set_result(machine, instruction, value);
}

INLINE int push(struct machine *machine, struct value value)
{
	machine->slots[SLOT_RSP].bits -= sizeof(__u64);
	return store(machine, whole_slot(machine, SLOT_RSP), sizeof(__u64), value);
}

/* Pops into SLOT_MEMORY. A carry could pass an unknown byte of rsp, so rsp must be known. */
INLINE int pop(struct machine *machine)
{
	struct value top = whole_slot(machine, SLOT_RSP);

	if (unlikely(top.unknown))
		return LOOKAHEAD_UNKNOWN_ADDRESS;
	machine->slots[SLOT_RSP].bits += sizeof(__u64);
	return load(machine, top, sizeof(__u64));
}

INLINE int jump_if(struct machine *machine, const struct instruction *instruction,
		   struct value condition, __u32 *taken)
{
	if (unlikely(condition.unknown))
		return LOOKAHEAD_UNKNOWN_CONDITION;
	if (condition.bits) {
		machine->slots[SLOT_IP].bits += instruction->immediate;
		*taken = BRANCH_CONDITIONAL;
	} else {
		machine->progress.not_taken++;
	}
	return GO_ON;
}

INLINE int jump_to(struct machine *machine, struct value target, __u32 type, __u32 *taken)
{
	if (unlikely((__u8)target.unknown))
		return LOOKAHEAD_UNKNOWN_TARGET;
	machine->slots[SLOT_IP].bits = target.bits;
	*taken = type;
	return GO_ON;
}

INLINE int jump_or_call(struct machine *machine, const struct instruction *instruction,
			__u32 *taken)
{
	struct value next = whole_slot(machine, SLOT_IP);
	struct value target = known(next.bits + instruction->immediate);
	__u32 type = BRANCH_JUMP;

	if (instruction->variant == VARIANT_INDIRECT)
		target = whole_slot(machine, instruction->first);
	if (instruction->operation == OP_CALL) {
		int stop = push(machine, next);

		if (stop)
			return stop;
		type = BRANCH_CALL;
	}
	/* In enum branch_type an indirect type follows its direct one, so the variant adds 1. */
	return jump_to(machine, target, type + instruction->variant, taken);
}

INLINE int return_to_caller(struct machine *machine, const struct instruction *instruction,
			    __u32 *taken)
{
	int stop = pop(machine);

	if (stop)
		return stop;
	machine->slots[SLOT_RSP].bits += (__u16)instruction->immediate;
	return jump_to(machine, whole_slot(machine, SLOT_MEMORY), BRANCH_RETURN, taken);
}

INLINE int pop_into(struct machine *machine, __u32 slot)
{
	int stop = pop(machine);

	write_slot(machine, slot, sizeof(__u64), whole_slot(machine, SLOT_MEMORY));
	return stop;
}

/* Runs a branch, or an instruction on the stack. */
INLINE int transfer(struct machine *machine, const struct instruction *instruction, __u32 *taken)
{
	if (likely(instruction->operation == OP_JUMP_IF))
		return jump_if(machine, instruction, condition_of(machine, instruction), taken);

	switch (instruction->operation) {
	case OP_PUSH:
		return push(machine, whole_slot(machine, instruction->first));
	case OP_POP:
		return pop_into(machine, instruction->destination);
	case OP_RETURN:
		return return_to_caller(machine, instruction, taken);
	case OP_LEAVE:
		machine->slots[SLOT_RSP] = whole_slot(machine, SLOT_RBP);
		return pop_into(machine, SLOT_RBP);
	case OP_JUMP_IF_ZERO: {
		struct value count = whole_slot(machine, SLOT_RCX);

		return jump_if(machine, instruction, derived(is_zero(count.bits), count.unknown),
			       taken);
	}
	default:
		return jump_or_call(machine, instruction, taken);
	}
}

/* Returns the result of a move that does more than copy: movsx, cmovcc or setcc. */
INLINE struct value convert(const struct machine *machine, const struct instruction *instruction)
{
	struct value source = read_slot(machine, instruction->second, instruction->rm_size);
	struct value condition, old;

	if (instruction->operation == OP_MOVE_SIGNED)
		return derived(sign_extend(source.bits, instruction->rm_size), source.unknown);

	condition = condition_of(machine, instruction);
	if (instruction->operation == OP_SET_IF || unlikely(condition.unknown))
		return condition;

	old = whole_slot(machine, instruction->first);
	return (struct value){ blend(0 - condition.bits, source.bits, old.bits),
			       blend(0 - condition.bits, source.unknown, old.unknown) };
}

INLINE int delegate(struct machine *machine, const struct instruction *instruction)
{
	__u32 operation = instruction->operation;

	if (operation < OP_ADD_CARRY)
		return lookahead_shift(machine, instruction);
	if (operation < OP_LOGIC)
		return lookahead_arithmetic(machine, instruction);
	if (operation < OP_STRING_MOVE)
		return lookahead_bitwise(machine, instruction);
	if (operation < OP_SET_MXCSR)
		return lookahead_string(machine, instruction);
	if (operation < OP_FORGET)
		return lookahead_float(machine, instruction);
	return lookahead_vector(machine, instruction);
}

INLINE int operate(struct machine *machine, const struct instruction *instruction, __u32 *taken)
{
	__u32 operation = instruction->operation;

	if (operation == OP_MOVE)
		move(machine, instruction);
	else if (operation - OP_ADD <= OP_XOR - OP_ADD)
		calculate(machine, instruction);
	else if (operation - OP_JUMP_IF <= OP_JUMP_IF_ZERO - OP_JUMP_IF)
		return transfer(machine, instruction, taken);
	else if (operation >= OP_SHIFT_LEFT)
		return delegate(machine, instruction);
	else if (operation >= OP_MOVE_SIGNED)
		set_result(machine, instruction, convert(machine, instruction));
	else if (operation == OP_SYSTEM_CALL)
		return LOOKAHEAD_SYSTEM_CALL;
	else if (operation != OP_NOP)
		return operation == OP_TRAP ? LOOKAHEAD_TRAP : LOOKAHEAD_UNSUPPORTED;
	return GO_ON;
}

/* Runs the instruction at SLOT_IP. If it is a taken branch, `taken` gets its enum branch_type. */
INLINE int execute(struct machine *machine, const struct instruction *instruction, __u32 *taken)
{
	int stop;

	machine->slots[SLOT_IP].bits += instruction->length;
	machine->slots[SLOT_IMMEDIATE].bits = instruction->immediate;
	if (instruction->access) {
		stop = prepare_operands(machine, instruction);
		if (unlikely(stop))
			return stop;
	}

	stop = operate(machine, instruction, taken);
	if (unlikely(stop) || !(instruction->access & ACCESS_STORE))
		return stop;
	return store(machine, whole_slot(machine, SLOT_ADDRESS), instruction->rm_size,
		     whole_slot(machine, SLOT_MEMORY));
}
