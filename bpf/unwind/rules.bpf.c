/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the rule for an address in its file's unwind table. */
#include "bpf/unwind/code.h"

/*
 * Replacing a map in a map would make user space wait for an RCU grace period at each table.
 * Pages in a hash cost no wait, and no memory until they are added.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set from the budget before loading */
	__type(key, struct unwind_page_key);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

/* Returns the last row that starts at or before `offset`. It is branchless, for the verifier. */
INLINE __u64 find_row(const struct unwind_page *page, __u32 offset)
{
	__u64 row = 0;

#pragma unroll
	for (__u32 left = UNWIND_PAGE_ROWS; left > 1; left -= left / 2) {
		__u64 reached = (page->starts[row + left / 2] - 1ULL - offset) >> 63;

		pin(reached);
		row += reached * (left / 2);
	}
	return row;
}

GLOBAL int unwind_find_rule(const struct code *code, __u32 offset, struct unwind_rule *rule)
{
	const struct unwind_page *page;
	struct unwind_page_key key;
	__u64 number = 0;

	if (!code || !rule)
		return false;

	key = (struct unwind_page_key){ .table = code->table };
#pragma unroll
	for (__u32 level = 0; level < UNWIND_MAX_HEIGHT; level++) {
		__u64 row;

		page = bpf_map_lookup_elem(&unwind_pages, &key);
		if (!page)
			return false;
		row = find_row(page, offset);
		key.page = code->shape.after_level[level];
		if (level + 1 == code->shape.height) {
			number = page->rule_numbers[row];
			break;
		}
		number = number * UNWIND_PAGE_ROWS + row;
		key.page += number;
	}

	key.page += number / UNWIND_PAGE_RULES;
	number %= UNWIND_PAGE_RULES;
	pin(number);
	page = bpf_map_lookup_elem(&unwind_pages, &key);
	if (!page || number >= UNWIND_PAGE_RULES)
		return false;
	*rule = page->rules[number];
	return true;
}
