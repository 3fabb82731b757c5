/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A decoded instruction: destination = operation(first, second).
 *
 * Every operand is a slot. Memory, the immediate and the effective address have slots beside the
 * registers, so an operation need not ask where its operands are.
 */
#pragma once

#include "bpf/lookahead/host.h"

enum slot {
	SLOT_RAX,
	SLOT_RCX,
	SLOT_RDX,
	SLOT_RBX,
	SLOT_RSP,
	SLOT_RBP,
	SLOT_RSI,
	SLOT_RDI,
	SLOT_AH = 16,   /* then ch, dh and bh: copies, made for the instructions that name them */
	SLOT_NONE = 20, /* takes the results that nobody wants */
	SLOT_ZERO,
	SLOT_UNKNOWN,
	SLOT_IMMEDIATE,
	SLOT_ADDRESS,
	SLOT_MEMORY,
	SLOT_IP, /* during an instruction, the address of the next one */
	SLOT_FS_BASE,
	SLOT_MASK = 32,   /* k0 to k7 */
	SLOT_VECTOR = 64, /* zmm0 to zmm31, which are kept apart from the scalar slots */
};

#define HIGH_BYTE_REGISTERS 4
#define MASK_REGISTERS 8
#define VECTOR_REGISTERS 32

/* The order matters: each file that is named below runs a contiguous range of the operations. */
enum operation {
	/* These end the trace. */
	OP_UNSUPPORTED,
	OP_SYSTEM_CALL,
	OP_TRAP,

	/* Run by execute.h. */
	OP_MOVE,
	OP_ADD,
	OP_SUBTRACT,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_JUMP_IF,
	OP_JUMP,
	OP_CALL,
	OP_RETURN,
	OP_PUSH,
	OP_POP,
	OP_LEAVE,
	OP_JUMP_IF_ZERO,
	OP_NOP,
	OP_MOVE_SIGNED,
	OP_MOVE_IF,
	OP_SET_IF,

	/* Run by shift.bpf.c. */
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SHIFT_SIGNED,
	OP_ROTATE_LEFT,
	OP_ROTATE_RIGHT,
	OP_ROTATE_CARRY_LEFT,
	OP_ROTATE_CARRY_RIGHT,
	OP_FUNNEL_LEFT,
	OP_FUNNEL_RIGHT,

	/* Run by arithmetic.bpf.c. */
	OP_ADD_CARRY,
	OP_SUBTRACT_BORROW,
	OP_INCREMENT,
	OP_DECREMENT,
	OP_NEGATE,
	OP_SPREAD_SIGN,
	OP_MULTIPLY,
	OP_MULTIPLY_WIDE,
	OP_MULTIPLY_PAIR,
	OP_DIVIDE,
	OP_EXCHANGE,
	OP_EXCHANGE_ADD,
	OP_COMPARE_EXCHANGE,

	/* Run by bitwise.bpf.c. */
	OP_LOGIC,
	OP_AND_NOT,
	OP_BIT_TEST,
	OP_SCAN_FORWARD,
	OP_SCAN_REVERSE,
	OP_TRAILING_ZEROS,
	OP_LEADING_ZEROS,
	OP_COUNT_ONES,
	OP_LOWEST_BIT,
	OP_ZERO_HIGH_BITS,
	OP_SWAP_BYTES,
	OP_MASK_UNPACK,
	OP_MASK_OR_TEST,
	OP_MASK_TEST,
	OP_CHANGE_CARRY,
	OP_SET_DIRECTION,
	OP_TEST_TRANSACTION,

	/* Run by string.bpf.c. */
	OP_STRING_MOVE,
	OP_STRING_STORE,
	OP_STRING_LOAD,
	OP_STRING_COMPARE,
	OP_STRING_SCAN,

	/* Run by float.bpf.c, in order: from an integer, to one, unary, binary, and comparing. */
	OP_SET_MXCSR,
	OP_FLOAT_FROM_INTEGER,
	OP_FLOAT_TO_INTEGER,
	OP_FLOAT_TRUNCATE,
	OP_FLOAT_CONVERT,
	OP_FLOAT_ROUND,
	OP_FLOAT_ROOT,
	OP_FLOAT_ADD,
	OP_FLOAT_SUBTRACT,
	OP_FLOAT_MULTIPLY,
	OP_FLOAT_DIVIDE,
	OP_FLOAT_MULTIPLY_ADD,
	OP_FLOAT_COMPARE,
	OP_FLOAT_TEST,
	OP_FLOAT_MINIMUM,
	OP_FLOAT_MAXIMUM,

	/* Run by vector.bpf.c. From here on, an operation makes its own memory accesses. */
	OP_FORGET, /* not modelled: all three operands and the variant's flags become unknown */
	OP_ZERO_UPPER,
	OP_VECTOR_MOVE,
	OP_VECTOR_SIGNS,
	OP_BROADCAST,
	OP_VECTOR_TEST,

	/* Run by lanes.bpf.c. */
	OP_LANE_AND,
	OP_LANE_AND_NOT,
	OP_LANE_OR,
	OP_LANE_XOR,
	OP_LANE_TERNARY,
	OP_LANE_ADD,
	OP_LANE_SUBTRACT,
	OP_LANE_MINIMUM,
	OP_LANE_MAXIMUM,
	OP_LANE_EQUAL,
	OP_LANE_GREATER,
	OP_LANE_COMPARE,
	OP_LANE_COMPARE_UNSIGNED,
	OP_LANE_TEST,
	OP_LANE_TEST_NOT,

	/* Run by shuffle.bpf.c. */
	OP_UNPACK_LOW,
	OP_UNPACK_HIGH,
	OP_INSERT,
	OP_EXTRACT,
	OP_SHUFFLE_BYTES,
	OP_SHUFFLE_LOW_WORDS,
	OP_SHUFFLE_DWORDS,
	OP_SHUFFLE_PAIR,
	OP_ALIGN,
	OP_BYTES_LEFT,
	OP_BYTES_RIGHT,

	/* These never run: in the opcode tables they tell the decoder to look further. */
	OP_ESCAPE,
	OP_BY_MOD,
	OP_BY_REG,
	OP_BY_RM,
};

/* The flags that decide branches. Nothing that is modelled reads the auxiliary carry. */
enum flag {
	FLAG_CARRY = 1 << 0,
	FLAG_ZERO = 1 << 1,
	FLAG_SIGN = 1 << 2,
	FLAG_OVERFLOW = 1 << 3,
	FLAG_PARITY = 1 << 4,
	FLAGS_ALL = (1 << 5) - 1,
};

/*
 * What `variant` means, by operation. For a vector operation it is log2 of the element size, and
 * for a conversion to floating point the size of the result.
 */
enum {
	VARIANT_KEEPS_FLAGS = 1, /* for shifts and rotations */
	VARIANT_SIGNED = 1,      /* for wide multiplication and division */
	VARIANT_INDIRECT = 1,    /* for jumps and calls */
};

/* The variants that are functions of two bits, in the form that apply_truth_table() takes. */
enum truth_table {
	TRUTH_FALSE = 0x0,
	TRUTH_A = 0xc,
	TRUTH_B = 0xa,
	TRUTH_TRUE = 0xf,
	TRUTH_NOT_A = TRUTH_TRUE ^ TRUTH_A,
	TRUTH_AND = TRUTH_A & TRUTH_B,
	TRUTH_OR = TRUTH_A | TRUTH_B,
	TRUTH_XOR = TRUTH_A ^ TRUTH_B,
	TRUTH_XNOR = TRUTH_TRUE ^ TRUTH_XOR,
	TRUTH_A_ONLY = TRUTH_A & TRUTH_XOR,
	TRUTH_B_ONLY = TRUTH_B & TRUTH_XOR,
};

/* What must be done with an instruction's operands before and after its operation. */
enum access {
	ACCESS_ADDRESS = 1 << 0,
	ACCESS_LOAD = 1 << 1,
	ACCESS_STORE = 1 << 2,
	ACCESS_SEGMENT = 1 << 3,
	ACCESS_SHORT_ADDRESS = 1 << 4,
	ACCESS_BIT_STRING = 1 << 5, /* the second operand is a bit offset from the address */
	ACCESS_HIGH_BYTE = 1 << 6,
	ACCESS_UNUSUAL =
		ACCESS_SEGMENT | ACCESS_SHORT_ADDRESS | ACCESS_BIT_STRING | ACCESS_HIGH_BYTE,
};

enum modifier {
	MODIFIER_REPEAT = 1 << 0,
	MODIFIER_REPEAT_UNEQUAL = 1 << 1,
	MODIFIER_CLEARS_UPPER = 1 << 2, /* VEX and EVEX zero a register past the operation's size */
	MODIFIER_ZEROING = 1 << 3,      /* elements outside the write mask become zero */
};

struct instruction {
	__s64 immediate;
	__s32 displacement;
	__u16 form; /* the instruction's row in the opcode tables */
	__u8 operation;
	__u8 variant;
	__u8 opcode; /* its low four bits are the condition, where there is one */
	__u8 length;
	__u8 size;    /* the operation's size in bytes */
	__u8 rm_size; /* the size of the operand that may be memory */
	__u8 destination;
	__u8 first;
	__u8 second;
	__u8 access;
	__u8 base;
	__u8 index;
	__u8 scale;   /* log2 of the factor for the index register */
	__u8 segment; /* the slot that holds the segment's base */
	__u8 modifiers;
	__u8 write_mask; /* 1 to 7 for k1 to k7, or 0 */
};

#define INSTRUCTION_MAX_LENGTH 15

/* The bytes at an instruction's address, with room for a word to be read at any of the first 16. */
struct code {
	__u8 bytes[24];
};

/*
 * The result depends on the first 16 bytes alone, and not on their address. Whatever is not in
 * the tables comes out as OP_UNSUPPORTED.
 */
int lookahead_decode(const struct code *code, struct instruction *instruction);
