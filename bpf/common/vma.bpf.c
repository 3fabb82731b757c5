/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the mapping that holds an address.
 *
 * In an interrupt, bpf_find_vma() works once at most and the VMA iterator never. So this walks the
 * process's maple tree of mappings with no lock. The walk is only a hint: what it finds counts if
 * it is a mapping of this process that holds the address. A race, or a kernel that lays the tree
 * out differently, can therefore hide a mapping but not invent one.
 */
#include "bpf/common/vma.h"

/* A pointer to a node has the node's type in its low byte. */
#define NODE_TAG_MASK 0xffULL
#define NODE_TYPE(pointer) ((pointer) >> 3 & 0xf)
#define NODE_LEAF 1
#define NODE_WITH_GAPS 3

/* A node holds its parent, the highest address of each child but the last, and the children. */
#define MAX_PIVOTS 15
#define PIVOTS_WITH_GAPS 9
#define NODE_WORDS 32

/* A node has at least four children, so this covers far more than vm.max_map_count. */
#define MAX_HEIGHT 12

struct node {
	__u64 words[NODE_WORDS];
};

PER_CPU(vma_node, struct node);

/* Returns the child of a node that covers the address, or 0. */
INLINE __u64 find_child(struct node *node, __u64 pointer, __u64 address)
{
	__u32 pivots = NODE_TYPE(pointer) == NODE_WITH_GAPS ? PIVOTS_WITH_GAPS : MAX_PIVOTS;
	__u32 child = 0;

	if (bpf_probe_read_kernel(node, sizeof(*node), (void *)(pointer & ~NODE_TAG_MASK)))
		return 0;

	while (child < pivots && node->words[1 + child] < address)
		child++;
	return node->words[1 + pivots + child];
}

INLINE const struct vm_area_struct___vma *walk(__u64 pointer, __u64 address)
{
	const __u32 zero = 0;
	struct node *node = bpf_map_lookup_elem(&vma_node, &zero);

	if (!node)
		return NULL;

	for (__u32 level = 0; level < MAX_HEIGHT && pointer; level++) {
		__u64 child = find_child(node, pointer, address);

		if (NODE_TYPE(pointer) == NODE_LEAF)
			return (const void *)child;
		pointer = child;
	}
	return NULL;
}

GLOBAL __u64 vma_find(__u64 address)
{
	const struct task_struct___vma *task = (void *)bpf_get_current_task();
	const struct mm_struct___vma *mm = BPF_CORE_READ(task, mm);
	const struct vm_area_struct___vma *area;

	area = walk((__u64)BPF_CORE_READ(mm, mm_mt.ma_root), address);
	if (!area || BPF_CORE_READ(area, vm_mm) != mm || address < BPF_CORE_READ(area, vm_start) ||
	    address >= BPF_CORE_READ(area, vm_end))
		return 0;
	return (__u64)area;
}
