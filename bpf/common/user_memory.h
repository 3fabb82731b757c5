/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The device guard: the only way in which BPF reads the current process's memory. Reading a
 * device's register can have effects, so a page is read only if its mapping is ordinary memory.
 * docs/guard.md works out what another thread can do between the check and the read.
 */
#pragma once

#include "bpf/common/vma.h"

#define USER_PAGE_SIZE 4096ULL

enum user_access {
	USER_READABLE,
	USER_UNREADABLE, /* not mapped, or not resident: a read causes no fault */
	USER_DEVICE,
};

/* False on a kernel in which reading user memory from an interrupt can deadlock. */
extern const volatile bool may_read_user_memory;

/* False at probes and page faults, where a sample can be interrupted, and so keeps no check. */
extern const volatile bool samples_block_interrupts;

/* This is user_check_inline() as a global function, which takes a call frame. */
int user_check(__u64 address);

/*
 * The kernel maps a page frame that is not ordinary memory only where one of these flags is set.
 * Its own mappings, such as the vDSO's data, have them too, and alone have methods but no file.
 */
INLINE bool may_be_device(const struct vm_area_struct___vma *area)
{
	return (area->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP)) &&
	       (area->vm_file || !area->vm_ops);
}

INLINE __u64 *page_slot(struct vma_scratch *scratch, __u64 address)
{
	return &BOUNDED(scratch->pages_read, address / USER_PAGE_SIZE);
}

/*
 * A page that was read is resident, so replacing it has to wait for this CPU to take an interrupt.
 * Any other can be replaced at once, and so its mapping is looked at again just before the read.
 * Replacing a part of a mapping changes its bounds, which is all that Linux 6.1 leaves to see.
 */
INLINE enum user_access user_check_inline(struct vma_scratch *scratch, __u64 address)
{
	const struct vm_area_struct___vma *area;
	const struct known_area *known;

	if (!scratch || !may_read_user_memory)
		return USER_UNREADABLE;
	if (*page_slot(scratch, address) == (address | (USER_PAGE_SIZE - 1)))
		return USER_READABLE;

	known = samples_block_interrupts ? vma_recall(scratch, address) : NULL;
	area = known ? vma_copy(scratch, known->pointer, address) : vma_learn(scratch, address);
	if (!area || !(area->vm_flags & (VM_READ | VM_WRITE | VM_EXEC)) ||
	    (known && area->vm_end - area->vm_start != known->size))
		return USER_UNREADABLE;
	return may_be_device(area) ? USER_DEVICE : USER_READABLE;
}

INLINE enum user_access copy_checked(struct vma_scratch *scratch, void *into, __u32 size,
				     __u64 address)
{
	if (!scratch || bpf_probe_read_user(into, size, (const void *)address))
		return USER_UNREADABLE;

	if (samples_block_interrupts)
		*page_slot(scratch, address) = address | (USER_PAGE_SIZE - 1);
	return USER_READABLE;
}

/* Reads up to a page's worth of bytes. It takes a call frame. */
INLINE enum user_access user_read(void *into, __u32 size, __u64 address)
{
	enum user_access access = user_check(address);

	if (access == USER_READABLE && address % USER_PAGE_SIZE + size > USER_PAGE_SIZE)
		access = user_check(address + size - 1);
	return access ?: copy_checked(vma_own_scratch(), into, size, address);
}

/* Reads bytes that lie within one page. It takes no call frame, but much code. */
INLINE enum user_access user_read_in_page(void *into, __u32 size, __u64 address)
{
	struct vma_scratch *scratch = vma_own_scratch();

	return user_check_inline(scratch, address) ?: copy_checked(scratch, into, size, address);
}

/* This is user_read_in_page(). If `timed`, it also gives the nanoseconds of the copy alone. */
INLINE enum user_access user_read_timed(void *into, __u32 size, __u64 address, bool timed,
					__u64 *time)
{
	struct vma_scratch *scratch = vma_own_scratch();
	enum user_access access = user_check_inline(scratch, address);
	__u64 began;

	if (access)
		return access;

	began = timed ? bpf_ktime_get_ns() : 0;
	access = copy_checked(scratch, into, size, address);
	*time = timed ? bpf_ktime_get_ns() - began : 0;
	return access;
}
