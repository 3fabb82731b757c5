/* SPDX-License-Identifier: BSD-2-Clause */
/* The shared library that planted.c calls, and the work that both do. */
#pragma once

#include <stdint.h>

#define INLINED static inline __attribute__((always_inline))

/* This keeps the compiler from replacing a branch by arithmetic, or a loop by vectors. */
#define KEEP(value) __asm__ volatile("" : "+r"(value))

INLINED uint64_t scaled(uint64_t value)
{
	return value * 3 + 1;
}

/* Each step waits for the one before. */
INLINED uint64_t multiply(uint64_t value, int times)
{
#pragma GCC unroll 64
	for (int i = 0; i < times; i++) {
		value = value * 0x9e3779b97f4a7c15 + 1;
		KEEP(value);
	}
	return value;
}

uint64_t library_tiny(uint64_t value);
uint64_t library_large(uint64_t value);
