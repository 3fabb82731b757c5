// SPDX-License-Identifier: BSD-2-Clause
/* Each CPU's branch recorder: who may use it, and what it makes of a scripted history. */
#include <linux/percpu.h>

#include "test_pmu.h"

/* Events may differ in these and still share the recorder. */
#define OUTPUT_FLAGS (PERF_SAMPLE_BRANCH_HW_INDEX | PERF_SAMPLE_BRANCH_TYPE_SAVE | BRANCH_COUNTERS)

#define BOTH_PRIVILEGES (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL)

static_assert(offsetof(struct lbr, entries) == offsetof(struct lbr, stack.entries));

static struct lbr __percpu *recorders;

/* Besides "any", the filters that let each type of branch through. */
static const u64 filters_by_type[PERF_BR_MAX] = {
	[PERF_BR_COND] = PERF_SAMPLE_BRANCH_COND,
	[PERF_BR_IND] = PERF_SAMPLE_BRANCH_IND_JUMP,
	[PERF_BR_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL,
	[PERF_BR_IND_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL,
	[PERF_BR_SYSCALL] = PERF_SAMPLE_BRANCH_ANY_CALL,
	[PERF_BR_IRQ] = PERF_SAMPLE_BRANCH_ANY_CALL,
	[PERF_BR_RET] = PERF_SAMPLE_BRANCH_ANY_RETURN,
	[PERF_BR_SYSRET] = PERF_SAMPLE_BRANCH_ANY_RETURN,
	[PERF_BR_ERET] = PERF_SAMPLE_BRANCH_ANY_RETURN,
};

int lbr_init(void)
{
	recorders = alloc_percpu(struct lbr);
	return recorders ? 0 : -ENOMEM;
}

void lbr_clear_all(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct lbr *lbr = per_cpu_ptr(recorders, cpu);

		memset(lbr->entries, 0, sizeof(lbr->entries));
	}
}

/* A refusal makes the kernel multiplex the events. */
int lbr_acquire(const struct perf_event *event)
{
	struct lbr *lbr = this_cpu_ptr(recorders);
	u64 filter = event->attr.branch_sample_type;

	if (!records_branches(event))
		return 0;
	if (lbr->users > 0 && ((lbr->filter ^ filter) & ~OUTPUT_FLAGS))
		return -EAGAIN;

	lbr->filter = filter;
	lbr->users++;
	return 0;
}

void lbr_release(const struct perf_event *event)
{
	if (records_branches(event))
		this_cpu_ptr(recorders)->users--;
}

static bool filters_in_software(u64 filter)
{
	const u64 everything = PERF_SAMPLE_BRANCH_ANY | BOTH_PRIVILEGES;

	return (filter & (everything | PERF_SAMPLE_BRANCH_TYPE_SAVE)) != everything;
}

static bool passes_filter(const struct perf_branch_entry *entry, u64 filter)
{
	/* Only the target decides, so a return to user mode shows its kernel source. */
	u64 privilege = (s64)entry->to < 0 ? PERF_SAMPLE_BRANCH_KERNEL : PERF_SAMPLE_BRANCH_USER;

	if (vendor_has(PASSES_EVERYTHING))
		return true;
	if (entry->from == 0 && entry->to == 0)
		return vendor_has(LEAKS_EMPTY_ENTRIES) && !filters_in_software(filter);
	if (!(filter & privilege))
		return false;
	return filter & (PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_CALL_STACK |
			 filters_by_type[entry->type]);
}

static struct perf_branch_entry reported_fields(const struct perf_branch_entry *entry, u64 filter)
{
	struct perf_branch_entry reported = { .from = entry->from, .to = entry->to };
	bool wants_flags = !(filter & PERF_SAMPLE_BRANCH_NO_FLAGS);

	if (vendor_has(PASSES_EVERYTHING))
		return *entry;

	if (vendor_has(REPORTS_PREDICTION) && wants_flags) {
		reported.mispred = entry->mispred;
		reported.predicted = entry->predicted;
	}
	if (vendor_has(REPORTS_TRANSACTIONS) && wants_flags) {
		reported.in_tx = entry->in_tx;
		reported.abort = entry->abort;
	}
	if (vendor_has(REPORTS_CYCLES) && !(filter & PERF_SAMPLE_BRANCH_NO_CYCLES))
		reported.cycles = entry->cycles;
	if (vendor_has(REPORTS_TYPE) ||
	    (vendor_has(REPORTS_TYPE_ON_REQUEST) && (filter & PERF_SAMPLE_BRANCH_TYPE_SAVE)))
		reported.type = entry->type;
	if (vendor_has(REPORTS_SPECULATION))
		reported.spec = entry->spec;
	return reported;
}

/* Slots past the last entry keep what an earlier read left there. */
struct lbr *lbr_read(const struct scripted_history *history)
{
	struct lbr *lbr = this_cpu_ptr(recorders);
	unsigned int kept = 0;

	for (u64 i = 0; i < history->count && kept < current_vendor->depth; i++) {
		const struct scripted_branch *branch = &history->branches[i];

		if (!passes_filter(&branch->entry, lbr->filter))
			continue;
		lbr->entries[kept] = reported_fields(&branch->entry, lbr->filter);
		lbr->counters[kept] = branch->counters;
		kept++;
	}
	lbr->stack.nr = kept;
	lbr->stack.hw_idx = vendor_has(REPORTS_HW_INDEX) ? history->hw_idx : -1ULL;
	return lbr;
}

/* Like the real ones, it returns the hardware's depth even if nothing is recording. */
int lbr_snapshot(struct perf_branch_entry *entries, unsigned int room)
{
	unsigned int count = min(room, current_vendor->depth);
	struct playback *playback;
	unsigned long flags;
	struct lbr *lbr;

	if (!vendor_has(HAS_SNAPSHOT))
		return 0;

	local_irq_save(flags);
	lbr = this_cpu_ptr(recorders);
	playback = rcu_dereference_sched(current_playback);
	if (playback && lbr->users > 0) {
		lbr_read(&playback->script->snapshot);
		atomic64_inc(&playback->snapshots);
	}
	memcpy(entries, lbr->entries, count * sizeof(*entries));
	local_irq_restore(flags);
	return count;
}
