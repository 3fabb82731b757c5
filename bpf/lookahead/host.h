/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the interpreter needs from its surroundings: the kernel in BPF, a test when it is native.
 *
 * Functions named lookahead_* are global, so the verifier checks each once and not at every call.
 * In return, it makes them test their pointer arguments for NULL.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include <lookahead.h>

#ifdef __bpf__
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
#define GLOBAL __noinline

/*
 * Left alone, clang 14 puts a small table in one section and describes it in BTF as in another.
 * Without `used`, clang 19 marks the section as mergeable, and bpftool then refuses to link it.
 */
#define TABLE static const __attribute__((section(".rodata"), used))

/* Keeps the compiler from moving a bounds check away from the register that the verifier sees. */
#define OPAQUE(variable) asm("" : "+r"(variable))

#define repeat(count, callback, context) bpf_loop(count, callback, context, 0)

/* Fails on a page that is not resident, without faulting it in. */
INLINE bool host_read(void *into, __u32 size, __u64 address)
{
	return bpf_probe_read_user(into, size, (const void *)address) == 0;
}

/* Told of the misalignment, clang would move single bytes; x86-64 and its verifier do not mind. */
typedef __u64 __attribute__((may_alias)) unaligned_word;
#else
#define INLINE static inline
#define GLOBAL
#define TABLE static const
#define OPAQUE(variable) ((void)0)

#define repeat(count, callback, context)                                                           \
	for (__u32 turn_ = 0, turns_ = (count); turn_ < turns_ && !callback(turn_, context);)      \
	turn_++

bool host_read(void *into, __u32 size, __u64 address);

typedef __u64 __attribute__((may_alias, aligned(1))) unaligned_word;
#endif

/* What a callback of repeat() returns. */
enum {
	REPEAT_NEXT,
	REPEAT_STOP,
};

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Reduces a number modulo a power of two, in a form that the verifier can follow. */
INLINE __u64 wrap(__u64 number, __u64 modulus)
{
	if (!__builtin_constant_p(number))
		OPAQUE(number);
	return number & (modulus - 1);
}

/* An element of an array whose length is a power of two. */
#define AT(array, index) (array)[wrap(index, COUNT_OF(array))]

INLINE __u64 get_word(const void *from)
{
	return *(const unaligned_word *)from;
}

INLINE void put_word(void *to, __u64 word)
{
	*(unaligned_word *)to = word;
}

/* In BPF only: the current process's vm_area_struct that holds the address, or 0. */
__u64 lookahead_find_area(__u64 address);

/* An executable mapping of the current process. */
struct code_mapping {
	__u64 start;
	__u64 end;
	bool writable;
};

/* Gives 1 and fills in the mapping if the address is executable, and otherwise 0. */
int lookahead_find_code(__u64 address, struct code_mapping *mapping);
