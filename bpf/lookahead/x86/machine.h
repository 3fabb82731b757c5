/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The interpreter's picture of a thread: its registers and flags, and a private copy of the memory
 * that it has touched. Each flag, and each byte of the rest, is known or unknown.
 *
 * A function that can end the trace returns an enum lookahead_stop, or GO_ON.
 */
#pragma once

#include "bpf/lookahead/flips.h"
#include "bpf/lookahead/memory_copy.h"
#include "bpf/lookahead/x86/decode.h"

#define MXCSR_ROUNDING 0x6000

#define SSE_SIZE 16
#define VECTOR_WORDS 8
#define VECTOR_SIZE (VECTOR_WORDS * sizeof(__u64))

struct vector {
	union {
		__u64 words[VECTOR_WORDS];
		__u8 bytes[VECTOR_SIZE];
	};
	__u64 unknown; /* a bit for each byte */
};

/* The working copies of a vector instruction's operands. */
enum vector_role {
	VECTOR_FIRST,
	VECTOR_SECOND,
	VECTOR_RESULT,
	VECTOR_OLD, /* the destination, before the instruction */
	VECTOR_ROLES,
};

struct progress {
	__u32 room; /* how many more branches the trace may record */
	__u32 steps;
	__u32 not_taken;
	__s32 steps_left; /* a vector instruction uses up several */
	__u32 stop;
	__u64 stopped_at;
};

struct machine {
	struct value slots[256]; /* so that any byte is an index, with no check */
	struct progress progress;
	__u8 flags;       /* all but parity */
	__u8 parity_byte; /* the parity flag is set if this has an even number of ones */
	__u8 unknown_flags;
	bool backward;          /* the direction flag */
	bool rounds_to_nearest; /* false if MXCSR has another rounding mode, or may have */
	struct vector operands[VECTOR_ROLES];
	/* The unknown-byte masks lie apart from the words, so a reset touches few cache lines. */
	__u64 vector_unknown[VECTOR_REGISTERS];
	__u64 vector_words[VECTOR_REGISTERS][VECTOR_WORDS];
	struct flips flips;
	struct memory memory;
};

/* Takes the registers and flags from `start`. The vector and mask registers begin unknown. */
int lookahead_reset(struct machine *machine, const struct lookahead_start *start);

INLINE bool is_vector(__u32 slot)
{
	return slot >= SLOT_VECTOR;
}

INLINE struct value known(__u64 bits)
{
	return (struct value){ .bits = bits };
}

/* The result of an operation in which any byte of the inputs can affect every byte. */
INLINE struct value derived(__u64 bits, __u64 unknown_inputs)
{
	return (struct value){ .bits = bits, .unknown = (0 - unknown_inputs) >> 56 };
}

INLINE struct value unknown_value(void)
{
	return (struct value){ .unknown = ALL_UNKNOWN };
}

INLINE struct value truncated(struct value value, __u64 size)
{
	return (struct value){ value.bits & size_mask(size), value.unknown & low_bits(size) };
}

/* A slot is copied field by field, as clang 14 would pass a struct in memory a byte at a time. */
INLINE struct value whole_slot(const struct machine *machine, __u8 slot)
{
	const struct value *value = &machine->slots[slot];

	return (struct value){ value->bits, value->unknown };
}

INLINE struct value read_slot(const struct machine *machine, __u64 slot, __u64 size)
{
	return truncated(whole_slot(machine, slot), size);
}

/* A write of one or two bytes keeps the rest of a general register. */
INLINE void merge_slot(struct machine *machine, __u64 slot, __u64 size, struct value value)
{
	__u64 offset = slot - SLOT_AH < HIGH_BYTE_REGISTERS;
	struct value *old = &BOUNDED(machine->slots, slot - offset * SLOT_AH);

	old->bits = blend(size_mask(size) << offset * 8, value.bits << offset * 8, old->bits);
	old->unknown = blend(low_bits(size) << offset, value.unknown << offset, old->unknown);
}

INLINE void write_slot(struct machine *machine, __u64 slot, __u64 size, struct value value)
{
	if (unlikely(size < 4 && slot < SLOT_NONE))
		merge_slot(machine, slot, size, value);
	else
		machine->slots[(__u8)slot] = truncated(value, size);
}

INLINE struct value first_of(const struct machine *machine, const struct instruction *instruction)
{
	return read_slot(machine, instruction->first, instruction->size);
}

INLINE struct value second_of(const struct machine *machine, const struct instruction *instruction)
{
	return read_slot(machine, instruction->second, instruction->size);
}

INLINE void set_result(struct machine *machine, const struct instruction *instruction,
		       struct value result)
{
	write_slot(machine, instruction->destination, instruction->size, result);
}
