/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the current process's mappings, which the kernel calls virtual memory areas.
 *
 * In an interrupt, bpf_find_vma() works once at most and the VMA iterator never. So this walks the
 * process's maple tree of mappings with no lock, once for each mapping and sample. The walk is only
 * a hint: what it finds counts if it is a mapping of this process that holds the address. A race,
 * or a kernel that lays the tree out differently, can therefore hide a mapping but not invent one.
 */
#pragma once

#include "bpf/common/kernel.h"

#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8
#define VM_PFNMAP 0x400
#define VM_IO 0x4000
#define VM_MIXEDMAP 0x10000000

/* A pointer to a node has the node's type in its low byte. */
#define NODE_TAG_MASK 0xffULL
#define NODE_TYPE(pointer) ((pointer) >> 3 & 0xf)
#define NODE_LEAF 1
#define NODE_WITH_GAPS 3 /* the highest type of node */

/* A node holds its parent, the highest address of each child but the last, and the children. */
#define MAX_PIVOTS 15
#define PIVOTS_WITH_GAPS 9
#define NODE_WORDS 32

/* A node has at least four children, so this covers far more than vm.max_map_count. */
#define MAX_HEIGHT 12

#define KNOWN_AREAS 8
#define PAGES_READ 16

/* The kernel's vm_area_struct takes about 200 bytes. */
#define AREA_WORDS 64

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct maple_tree___vma {
	void *ma_root;
};

struct mm_struct___vma {
	struct maple_tree___vma mm_mt;
};

struct vm_area_struct___vma {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	struct mm_struct___vma *vm_mm;
	void *vm_file;
	void *vm_ops;
	bool detached; /* from 6.4 */
	struct {
		atomic_t refs;
	} vm_refcnt; /* replaces `detached` from Linux 6.15 */
};

struct task_struct___vma {
	struct mm_struct___vma *mm;
};

#pragma clang attribute pop

struct known_area {
	__u64 start;
	__u64 size;
	__u64 pointer;
};

/* What the sample on this CPU has found out about its process. */
struct vma_scratch {
	__u64 mm;
	__u64 known_count;
	struct known_area known[KNOWN_AREAS];
	__u64 pages_read[PAGES_READ]; /* the last address of each page that was read */
	__u64 node[NODE_WORDS];
	__u64 area[AREA_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct vma_scratch);
} vma_scratch __weak SEC(".maps");

/* Forgets the last sample's mappings. task_identify() calls this for each sample. */
int vma_begin_sample(void);

/* Returns the address of the vm_area_struct that holds `address`, or 0. */
__u64 vma_find(__u64 address);

/* The rest is inline, for callers that have no call frame left. */

INLINE struct vma_scratch *vma_own_scratch(void)
{
	return bpf_map_lookup_elem(&vma_scratch, &(const __u32){ 0 });
}

/*
 * Returns the child of a node that covers the address, or 0. It counts the leading pivots that lie
 * below the address without a branch, since the verifier would follow each at every level. A pivot
 * is odd, so halving both sides keeps their order, and leaves the top bit for the difference's
 * sign.
 */
INLINE __u64 vma_find_child(struct vma_scratch *scratch, __u64 pointer, __u64 address)
{
	__u64 has_gaps = (NODE_TYPE(pointer) + 1) / (NODE_WITH_GAPS + 1), below = 1, child = 0;

	if (bpf_probe_read_kernel(scratch->node, sizeof(scratch->node),
				  (void *)(pointer & ~NODE_TAG_MASK)))
		return 0;

	pin(has_gaps);
#pragma unroll
	for (__u32 i = 0; i < MAX_PIVOTS; i++) {
		__u64 difference = scratch->node[1 + i] / 2 - address / 2;

		pin(difference);
		barrier(); /* or clang loads all the pivots first, and spills them to the stack */
		if (i == PIVOTS_WITH_GAPS)
			below &= ~has_gaps;
		below &= difference >> 63;
		child += below;
	}
	return BOUNDED(scratch->node,
		       1 + MAX_PIVOTS - has_gaps * (MAX_PIVOTS - PIVOTS_WITH_GAPS) + child);
}

INLINE __u64 vma_walk(struct vma_scratch *scratch, __u64 address)
{
	const struct mm_struct___vma *mm = (const void *)scratch->mm;
	__u64 pointer = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

#pragma nounroll
	for (__u32 level = 0; level < MAX_HEIGHT && pointer; level++) {
		__u64 child = vma_find_child(scratch, pointer, address);

		if (NODE_TYPE(pointer) == NODE_LEAF)
			return child;
		pointer = child;
	}
	return 0;
}

/* From 6.12, a mapping that mmap replaces stays in the tree while a driver fills in its pages. */
INLINE bool vma_is_being_removed(const struct vm_area_struct___vma *area)
{
	if (bpf_core_field_exists(area->detached))
		return area->detached;
	return bpf_core_field_exists(area->vm_refcnt) && !area->vm_refcnt.refs.counter;
}

/* Returns a copy of a vm_area_struct, which lasts until the next, if it holds the address. */
INLINE const struct vm_area_struct___vma *vma_copy(struct vma_scratch *scratch, __u64 pointer,
						   __u64 address)
{
	const struct vm_area_struct___vma *area = (const void *)scratch->area;

	if (bpf_probe_read_kernel(scratch->area, bpf_core_type_size(*area), (void *)pointer) ||
	    (__u64)area->vm_mm != scratch->mm || address < area->vm_start ||
	    address >= area->vm_end || vma_is_being_removed(area))
		return NULL;
	return area;
}

INLINE struct known_area *vma_recall(struct vma_scratch *scratch, __u64 address)
{
	for (__u32 i = 0; i < KNOWN_AREAS && i < scratch->known_count; i++)
		if (address - scratch->known[i].start < scratch->known[i].size)
			return &scratch->known[i];
	return NULL;
}

/* Finds a mapping that this sample does not know yet, and returns a copy as vma_copy() does. */
INLINE const struct vm_area_struct___vma *vma_learn(struct vma_scratch *scratch, __u64 address)
{
	__u64 pointer = vma_walk(scratch, address);
	const struct vm_area_struct___vma *area =
		pointer ? vma_copy(scratch, pointer, address) : NULL;

	if (area)
		BOUNDED(scratch->known, scratch->known_count++) =
			(struct known_area){ area->vm_start, area->vm_end - area->vm_start,
					     pointer };
	return area;
}
