/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the interpreter needs from its surroundings: the kernel in BPF, a test when it is native. */
#pragma once

/* The interpreter repeats its array indices, so letting clang merge their pins shortens it. */
#define PINS_MAY_MOVE

#include "bpf/common/verifier.h"
#include "traces.h"

/* An executable mapping of the current process. */
struct code_mapping {
	__u64 start;
	__u64 end;
	bool writable;
};

#ifdef __bpf__
#include "bpf/common/user_memory.h"

INLINE int stop_for(enum user_access access)
{
	if (access == USER_READABLE)
		return LOOKAHEAD_COMPLETE;
	return access == USER_DEVICE ? TRACE_DEVICE : LOOKAHEAD_UNREADABLE;
}

/* Reads the process's memory, and causes no fault. Returns 0, or why the trace has to stop. */
INLINE int host_read(void *into, __u32 size, __u64 address)
{
	return stop_for(user_read(into, size, address));
}

/* This does the same within one page, takes no call frame, and can time the copy. */
INLINE int host_read_timed(void *into, __u32 size, __u64 address, bool timed, __u64 *time)
{
	return stop_for(user_read_timed(into, size, address, timed, time));
}

/* Returns 1 and fills in the mapping if the address is executable, and otherwise 0. */
INLINE int host_find_code(__u64 address, struct code_mapping *mapping)
{
	const struct vm_area_struct___vma *area = (void *)vma_find(address);
	__u64 start, end, flags;

	if (!area)
		return 0;

	start = BPF_CORE_READ(area, vm_start);
	end = BPF_CORE_READ(area, vm_end);
	flags = BPF_CORE_READ(area, vm_flags);
	if (address < start || address >= end || !(flags & VM_EXEC))
		return 0;

	*mapping = (struct code_mapping){ start, end, flags & VM_WRITE };
	return 1;
}

/* Declared as aligned, or clang would move single bytes. x86-64 allows unaligned access. */
typedef __u64 __attribute__((may_alias)) unaligned_word;
#else
int host_read(void *into, __u32 size, __u64 address);
int host_read_timed(void *into, __u32 size, __u64 address, bool timed, __u64 *time);
int host_find_code(__u64 address, struct code_mapping *mapping);

typedef __u64 __attribute__((may_alias, aligned(1))) unaligned_word;
#endif

INLINE __u64 get_word(const void *from)
{
	return *(const unaligned_word *)from;
}

INLINE void put_word(void *to, __u64 word)
{
	*(unaligned_word *)to = word;
}
