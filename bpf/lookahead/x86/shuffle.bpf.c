/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Vector operations that only move bytes. Each is a rule for where a byte of the result is from. */
#include "bpf/lookahead/x86/operations.h"

/* Most shuffles treat each 16 bytes of a register as a vector of its own. */
#define LANE_SIZE 16

/* Moving this many bytes takes about as long as a plain instruction. */
#define BYTES_PER_STEP 4

/* An origin is a position in the first operand, a position in the second, or neither. */
enum {
	FROM_FIRST = VECTOR_FIRST * VECTOR_SIZE,
	FROM_SECOND = VECTOR_SECOND * VECTOR_SIZE,
	FROM_ZERO = 2 * VECTOR_SIZE,
	FROM_UNKNOWN,
};

/* Returns a byte's origin for punpck, which interleaves one half of each operand's lane. */
INLINE __u32 unpack(__u32 lane, __u32 offset, __u32 element, __u32 half)
{
	__u32 number = offset >> element, within = offset - (number << element);

	return (number & 1 ? FROM_SECOND : FROM_FIRST) + lane + half + (number / 2 << element) +
	       within;
}

/* Where the part that the immediate of an insertion or extraction names begins. */
INLINE __u32 part_start(const struct instruction *instruction)
{
	return (__u8)instruction->immediate * instruction->rm_size & (instruction->size - 1);
}

/* Two bits of the immediate pick each of four elements. */
INLINE __u32 pick_of_four(const struct instruction *instruction, __u32 offset, __u32 element)
{
	__u32 number = offset >> element, within = offset - (number << element);

	return ((instruction->immediate >> 2 * number & 3) << element) + within;
}

/* shufps and shufpd fill the lower half of each lane from the first operand. */
INLINE __u32 pick_from_pair(const struct instruction *instruction, __u32 lane, __u32 offset)
{
	__u32 start = (offset < LANE_SIZE / 2 ? FROM_FIRST : FROM_SECOND) + lane;

	if (instruction->variant == 2)
		return start + pick_of_four(instruction, offset, 2);
	return start + (instruction->immediate >> (lane + offset) / 8 & 1) * 8 + offset % 8;
}

INLINE __u32 pick_by_control(const struct vector *control, __u32 lane, __u32 position)
{
	__u32 choice = BOUNDED(control->bytes, position);

	if (control->unknown >> position & 1)
		return FROM_UNKNOWN;
	return choice & 0x80 ? FROM_ZERO : FROM_FIRST + lane + choice % LANE_SIZE;
}

INLINE __u32 within_lane(__u32 start, __u32 offset)
{
	return offset < LANE_SIZE ? start + offset : FROM_ZERO;
}

INLINE __u32 origin_of(const struct machine *machine, const struct instruction *instruction,
		       __u32 position)
{
	__u32 offset = position % LANE_SIZE, lane = position - offset;
	__u32 count = (__u8)instruction->immediate;

	switch (instruction->operation) {
	case OP_UNPACK_LOW:
		return unpack(lane, offset, instruction->variant & 3, 0);
	case OP_UNPACK_HIGH:
		return unpack(lane, offset, instruction->variant & 3, LANE_SIZE / 2);
	case OP_INSERT:
		offset = position - part_start(instruction);
		return offset < instruction->rm_size ? FROM_SECOND + offset : FROM_FIRST + position;
	case OP_EXTRACT:
		return position < instruction->rm_size
			       ? FROM_SECOND + part_start(instruction) + position
			       : FROM_ZERO;
	case OP_SHUFFLE_BYTES:
		return pick_by_control(&machine->operands[VECTOR_SECOND], lane, position);
	case OP_SHUFFLE_LOW_WORDS:
		return FROM_SECOND + lane +
		       (offset < LANE_SIZE / 2 ? pick_of_four(instruction, offset, 1) : offset);
	case OP_SHUFFLE_DWORDS:
		return FROM_SECOND + lane + pick_of_four(instruction, offset, 2);
	case OP_SHUFFLE_PAIR:
		return pick_from_pair(instruction, lane, offset);
	case OP_ALIGN:
		if (offset + count < LANE_SIZE)
			return FROM_SECOND + position + count;
		return within_lane(FROM_FIRST + lane, offset + count - LANE_SIZE);
	case OP_BYTES_LEFT:
		return within_lane(FROM_SECOND + lane, offset - count);
	default:
		return within_lane(FROM_SECOND + lane, offset + count);
	}
}

struct shuffle {
	struct machine *machine;
	const struct instruction *instruction;
};

static long move_byte(__u32 position, struct shuffle *shuffle)
{
	struct machine *machine = shuffle->machine;
	struct vector *result = &machine->operands[VECTOR_RESULT];
	__u32 origin = origin_of(machine, shuffle->instruction, position % VECTOR_SIZE);
	__u64 unknown = origin == FROM_UNKNOWN;
	__u8 byte = 0;

	if (origin < FROM_ZERO) {
		const struct vector *from = &BOUNDED(machine->operands, origin / VECTOR_SIZE);

		byte = BOUNDED(from->bytes, origin);
		unknown = from->unknown >> origin % VECTOR_SIZE & 1;
	}
	BOUNDED(result->bytes, position) = byte;
	result->unknown |= unknown << position % VECTOR_SIZE;
	return LOOP_NEXT;
}

GLOBAL int lookahead_shuffle(struct machine *machine, const struct instruction *instruction)
{
	struct shuffle shuffle = { machine, instruction };

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	machine->progress.steps_left -= instruction->size / BYTES_PER_STEP;
	machine->operands[VECTOR_RESULT].unknown = 0;
	bpf_loop(instruction->size, move_byte, &shuffle, 0);
	return GO_ON;
}
