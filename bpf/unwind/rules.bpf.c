/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the rule for an address: in its file's table, or else from the usual shape of a frame. */
#include "code.h"

#include <asm/sigcontext.h>

/* Instructions, as the low bytes of a word. */
#define ENDBR64 0xfa1e0ff3
#define PUSH_RBP 0x55
#define MOV_RSP_TO_RBP 0xe58948
#define RET 0xc3
#define MOV_SIGRETURN_THEN_SYSCALL 0x0f0000000fc0c748

/* A signal handler returns to a ucontext, whose registers follow this many bytes. */
#define UCONTEXT_HEAD 40
#define INTERRUPTED(name) (UCONTEXT_HEAD + __builtin_offsetof(struct sigcontext, name))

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

/* The last row that starts at or before the offset. With no branch, it is one path to verify. */
static __always_inline __u64 find_row(const struct unwind_page *page, __u32 offset)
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

__noinline int unwind_find_rule(const struct code *code, __u32 offset, struct unwind_rule *rule)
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

static __always_inline struct unwind_value value_at(__u8 base, __s32 offset)
{
	return (struct unwind_value){ .offset = offset, .base = base, .load = true };
}

static __always_inline void infer_signal_frame(struct unwind_rule *rule)
{
	rule->kind = UNWIND_SIGNAL;
	rule->cfa = value_at(UNWIND_RSP, INTERRUPTED(rsp));
	rule->rbp = value_at(UNWIND_RSP, INTERRUPTED(rbp));
	rule->rbx = value_at(UNWIND_RSP, INTERRUPTED(rbx));
	rule->return_base = UNWIND_RSP;
	rule->return_offset = INTERRUPTED(rip);
}

static __always_inline void infer_call(struct unwind_rule *rule, __u8 base, bool rbp_pushed)
{
	rule->kind = UNWIND_CALL;
	rule->cfa = (struct unwind_value){ .base = base, .offset = rbp_pushed ? 16 : 8 };
	rule->rbp = rbp_pushed ? value_at(UNWIND_CFA, -16)
			       : (struct unwind_value){ .base = UNWIND_RBP };
	rule->rbx = (struct unwind_value){ .base = UNWIND_NO_REGISTER };
	rule->return_base = UNWIND_CFA;
	rule->return_offset = -8;
}

/*
 * At a function's first and last instructions rbp is still the caller's, and following it would
 * skip a frame. musl and Go return from signals through code that has no description.
 */
__noinline int unwind_infer_rule(__u64 address, int exact, struct unwind_rule *rule)
{
	__u64 next = 0;

	if (!rule)
		return 0;

	bpf_probe_read_user(&next, sizeof(next), (const void *)address);
	if ((__u32)next == ENDBR64)
		next >>= 32;

	if (next == MOV_SIGRETURN_THEN_SYSCALL)
		infer_signal_frame(rule);
	else if (exact && ((__u8)next == PUSH_RBP || (__u8)next == RET))
		infer_call(rule, UNWIND_RSP, false);
	else if (exact && (next & 0xffffff) == MOV_RSP_TO_RBP)
		infer_call(rule, UNWIND_RSP, true);
	else
		infer_call(rule, UNWIND_RBP, true);
	return 0;
}
