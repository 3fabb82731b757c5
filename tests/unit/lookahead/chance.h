/* SPDX-License-Identifier: BSD-2-Clause */
/* Seeded random numbers. LOOKAHEAD_SEED in the environment picks another sequence. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

__u64 chance_word(void);
__u32 chance_below(__u32 limit);
bool chance_one_in(__u32 odds);

/* A word that is often small, or at the edge of a signed or unsigned range. */
__u64 chance_operand(void);

/* The bits of a float or a double. Zeros, ties, extremes and numbers near 1 are frequent. */
__u64 chance_float(size_t size);

/* Fills words with operands, or with bytes from so small a set that many of them are equal. */
void chance_fill(__u64 *words, size_t count, bool repetitive);
