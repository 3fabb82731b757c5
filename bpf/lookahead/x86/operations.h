/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The semantics of all but the commonest operations, one function to a file. Each finds its
 * operands in their slots, and returns an enum lookahead_stop or GO_ON.
 */
#pragma once

#include "bpf/lookahead/x86/machine.h"

int lookahead_shift(struct machine *machine, const struct instruction *instruction);
int lookahead_arithmetic(struct machine *machine, const struct instruction *instruction);
int lookahead_bitwise(struct machine *machine, const struct instruction *instruction);
int lookahead_string(struct machine *machine, const struct instruction *instruction);
int lookahead_float(struct machine *machine, const struct instruction *instruction);
int lookahead_vector(struct machine *machine, const struct instruction *instruction);

/* These two fill machine->operands[VECTOR_RESULT] from the other vector operands. */
int lookahead_lanes(struct machine *machine, const struct instruction *instruction);
int lookahead_shuffle(struct machine *machine, const struct instruction *instruction);

/* A word with the top bit of each element set. `element` is log2 of their size. */
INLINE __u64 element_tops(__u64 element)
{
	TABLE __u64 tops[4] = { 0x8080808080808080, 0x8000800080008000, 0x8000000080000000,
				0x8000000000000000 };

	return BOUNDED(tops, element);
}
