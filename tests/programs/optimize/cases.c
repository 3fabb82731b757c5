/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A switch like an interpreter's. Case 0 has 3 of 4 turns, and case 1 the rest. That has no code,
 * so its count follows only from knowing that the other cases never run.
 */
#include "ratios.h"

static volatile unsigned long sink, operations[] = { 0, 0, 1, 0 };
static unsigned long turns;

__attribute__((noinline)) void turn(void)
{
	switch (operations[turns++ % 4]) {
	case 0:
		sink += 3;
		break;
	case 1:
		break;
	case 2:
		sink *= 7;
		break;
	case 3:
		sink /= 11;
		break;
	case 4:
		sink |= 13;
		break;
	case 5:
		sink &= 17;
		break;
	default:
		sink ^= 5;
	}
}
