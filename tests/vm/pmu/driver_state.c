// SPDX-License-Identifier: BSD-2-Clause
/*
 * Keeps the kernel's own per-CPU cpu_hw_events as the real drivers do, since it alone says how many
 * of a snapshot's entries are valid. No header declares it, so its fields are found in BTF.
 */
#include <linux/bpf.h>
#include <linux/btf.h>

#include "test_pmu.h"

#define MAX_LBR_ENTRIES 32

/* The drivers' X86_BR_* bits: the two privileges, all that "any" stands for, and any_call's. */
#define SELECTS_USER 0x1
#define SELECTS_KERNEL 0x2
#define SELECTS_ANY 0x29ffc
#define SELECTS_CALLS 0x8c54

#define LOOKUP(function) ((typeof(function) *)lookup_name(#function))

static void __percpu *state;
static int users_at, stack_at, entries_at, selection_at;

static int offset_of(const char *field)
{
	const struct btf *btf = LOOKUP(bpf_get_btf_vmlinux)();
	int id = LOOKUP(btf_find_by_name_kind)(btf, "cpu_hw_events", BTF_KIND_STRUCT);
	const struct btf_type *type = LOOKUP(btf_type_by_id)(btf, id);
	const struct btf_member *member;
	unsigned int i;

	for_each_member(i, type,
			member) if (!strcmp(LOOKUP(btf_name_by_offset)(btf, member->name_off),
					    field)) return __btf_member_bit_offset(type, member) /
		8;
	return -ENOENT;
}

int driver_state_init(void)
{
	state = lookup_name("cpu_hw_events");
	users_at = offset_of("lbr_users");
	stack_at = offset_of("lbr_stack");
	entries_at = offset_of("lbr_entries");
	selection_at = offset_of("br_sel");
	return state && (users_at | stack_at | entries_at | selection_at) >= 0 ? 0 : -ENOENT;
}

/* Every filter narrower than "any" shows as any_call. */
static u64 selection_of(u64 filter)
{
	return (filter & PERF_SAMPLE_BRANCH_USER ? SELECTS_USER : 0) |
	       (filter & PERF_SAMPLE_BRANCH_KERNEL ? SELECTS_KERNEL : 0) |
	       (filter & PERF_SAMPLE_BRANCH_ANY ? SELECTS_ANY : SELECTS_CALLS);
}

void driver_state_update(const struct lbr *lbr)
{
	void *own = this_cpu_ptr(state);
	struct perf_branch_stack *stack = own + stack_at;

	*(int *)(own + users_at) = lbr->users;
	*(u64 *)(own + selection_at) = selection_of(lbr->filter);
	stack->nr = min_t(u64, lbr->stack.nr, MAX_LBR_ENTRIES);
	memcpy(own + entries_at, lbr->entries, MAX_LBR_ENTRIES * sizeof(*lbr->entries));
}
