/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The macros with which BPF code is written so that the verifier accepts it. Each has a native
 * form too, since the tests compile the look-ahead interpreter as ordinary C.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#ifdef __bpf__
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* An inline function takes none of the eight call frames, and is verified anew at every call. */
#define INLINE static __always_inline

/* A global function is verified only once, and so must test its pointer arguments for NULL. */
#define GLOBAL __noinline

/*
 * Declares a constant table. Left alone, clang 14 puts a small one in one section and describes it
 * in BTF as in another. Without `used`, clang 19 marks the section as mergeable, and bpftool then
 * refuses to link it.
 */
#define TABLE static const __attribute__((section(".rodata"), used))

/*
 * Keeps the compiler from moving a bounds check away from the register that the verifier sees.
 * With PINS_MAY_MOVE, the compiler may still merge equal pins, drop unused ones and fold constant
 * indices. Both kinds are safe, and differ only in the instructions that come out.
 */
#ifdef PINS_MAY_MOVE
#define pin(variable) asm("" : "+r"(variable))
#else
#define pin(variable) asm volatile("" : "+r"(variable))
#endif

/* Declares a map that holds one value for each CPU, under the key 0. */
#define PER_CPU(name, value_type)                                                                  \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                                           \
		__uint(max_entries, 1);                                                            \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps")
#else
#define INLINE static inline
#define GLOBAL
#define TABLE static const
#define pin(variable) ((void)0)
#define PER_CPU(name, value_type) static value_type name

#define bpf_loop(count, callback, context, flags)                                                  \
	for (__u32 turn_ = 0, turns_ = (count); turn_ < turns_ && !callback(turn_, context);)      \
	turn_++
#endif

/* What a callback of bpf_loop() returns. */
enum {
	LOOP_NEXT,
	LOOP_STOP,
};

/* Newer versions of libbpf define these two themselves. */
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Reduces a number modulo a power of two, in a form that the verifier can follow. */
INLINE __u64 wrap(__u64 number, __u64 modulus)
{
#ifdef PINS_MAY_MOVE
	if (!__builtin_constant_p(number))
#endif
		pin(number);
	return number & (modulus - 1);
}

/* An element of an array whose length is a power of two. An index past the end wraps around. */
#define BOUNDED(array, index) (array)[wrap(index, COUNT_OF(array))]
