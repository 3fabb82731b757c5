/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells whether an address is executable, so that a branch to data ends the trace and its target
 * stays in the kernel. This is the one file that is not also compiled natively.
 *
 * In an interrupt, bpf_find_vma() works once at most and the VMA iterator never. So this walks the
 * process's maple tree of mappings with no lock. The walk is only a hint: what it finds counts if
 * it is a mapping of this process that holds the address. A race, or a kernel that lays the tree
 * out differently, can therefore end a trace but not extend one.
 */
#include "host.h"

#include <bpf/bpf_core_read.h>

#define VM_WRITE 0x2
#define VM_EXEC 0x4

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

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct maple_tree___lookahead {
	void *ma_root;
};

struct mm_struct___lookahead {
	struct maple_tree___lookahead mm_mt;
};

struct vm_area_struct___lookahead {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	struct mm_struct___lookahead *vm_mm;
};

struct task_struct___mappings {
	struct mm_struct___lookahead *mm;
};

#pragma clang attribute pop

struct node {
	__u64 words[NODE_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct node);
} lookahead_node SEC(".maps");

/* Gives the child of a node that covers the address, or 0. */
GLOBAL __u64 lookahead_child(__u64 pointer, __u64 address)
{
	__u32 pivots = NODE_TYPE(pointer) == NODE_WITH_GAPS ? PIVOTS_WITH_GAPS : MAX_PIVOTS;
	const __u32 zero = 0;
	struct node *node = bpf_map_lookup_elem(&lookahead_node, &zero);
	__u32 child = 0;

	if (!node || bpf_probe_read_kernel(node, sizeof(*node), (void *)(pointer & ~NODE_TAG_MASK)))
		return 0;

	while (child < pivots && node->words[1 + child] < address)
		child++;
	return node->words[1 + pivots + child];
}

INLINE const struct vm_area_struct___lookahead *walk(__u64 pointer, __u64 address)
{
	for (__u32 level = 0; level < MAX_HEIGHT && pointer; level++) {
		__u64 child = lookahead_child(pointer, address);

		if (NODE_TYPE(pointer) == NODE_LEAF)
			return (const void *)child;
		pointer = child;
	}
	return NULL;
}

GLOBAL __u64 lookahead_find_area(__u64 address)
{
	const struct task_struct___mappings *task = (void *)bpf_get_current_task();
	const struct mm_struct___lookahead *mm = BPF_CORE_READ(task, mm);
	const struct vm_area_struct___lookahead *area;

	area = walk((__u64)BPF_CORE_READ(mm, mm_mt.ma_root), address);
	if (!area || BPF_CORE_READ(area, vm_mm) != mm || address < BPF_CORE_READ(area, vm_start) ||
	    address >= BPF_CORE_READ(area, vm_end))
		return 0;
	return (__u64)area;
}

GLOBAL int lookahead_find_code(__u64 address, struct code_mapping *mapping)
{
	const struct vm_area_struct___lookahead *area = (void *)lookahead_find_area(address);
	__u64 start, end, flags;

	if (!mapping || !area)
		return 0;

	start = BPF_CORE_READ(area, vm_start);
	end = BPF_CORE_READ(area, vm_end);
	flags = BPF_CORE_READ(area, vm_flags);
	if (address < start || address >= end || !(flags & VM_EXEC))
		return 0;

	*mapping = (struct code_mapping){ start, end, flags & VM_WRITE };
	return 1;
}
