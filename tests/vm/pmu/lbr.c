// SPDX-License-Identifier: BSD-2-Clause
/* Each CPU's branch recorder: who may use it, and what it makes of a scripted history. */
#include <linux/delay.h>
#include <linux/percpu.h>

#include "test_pmu.h"

/* Events may differ in these and still share the recorder. */
#define OUTPUT_FLAGS (PERF_SAMPLE_BRANCH_HW_INDEX | PERF_SAMPLE_BRANCH_TYPE_SAVE | BRANCH_COUNTERS)

#define BOTH_PRIVILEGES (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL)

/* Between an overflow and the driver's read of the record. The real number is not known. */
#define BRANCHES_INTO_HANDLER 24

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

	if (lbr->users > 0 && ((lbr->filter ^ filter) & ~OUTPUT_FLAGS))
		return -EAGAIN;

	lbr->filter = filter;
	lbr->users++;
	driver_state_update(lbr);
	return 0;
}

void lbr_release(void)
{
	struct lbr *lbr = this_cpu_ptr(recorders);

	lbr->users--;
	driver_state_update(lbr);
}

/* A real driver wipes the record for the incoming task. Only the cost of that is imitated. */
void lbr_switch_in(void)
{
	struct lbr *lbr = this_cpu_ptr(recorders);
	unsigned int writes = current_vendor->writes_per_switch;
	u64 delay = (u64)writes * READ_ONCE(knobs.msr_write_ns);

	if (lbr->users == 0)
		return;

	lbr->switches++;
	lbr->msr_writes += writes;
	if (delay)
		ndelay(delay);
}

int switches_show(struct seq_file *file, void *unused)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		const struct lbr *lbr = per_cpu_ptr(recorders, cpu);

		seq_printf(file, "%llu %llu\n", READ_ONCE(lbr->switches),
			   READ_ONCE(lbr->msr_writes));
	}
	return 0;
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
static void add_older_branch(struct lbr *lbr, const struct scripted_branch *branch)
{
	if (lbr->stack.nr == current_vendor->depth || !passes_filter(&branch->entry, lbr->filter))
		return;

	lbr->entries[lbr->stack.nr] = reported_fields(&branch->entry, lbr->filter);
	lbr->counters[lbr->stack.nr] = branch->counters;
	lbr->stack.nr++;
}

static void add_history(struct lbr *lbr, const struct scripted_history *history, u64 missed)
{
	for (u64 i = missed; i < history->count; i++)
		add_older_branch(lbr, &history->branches[i]);
	lbr->stack.hw_idx = vendor_has(REPORTS_HW_INDEX) ? history->hw_idx : -1ULL;
}

static void add_way_into_handler(struct lbr *lbr)
{
	for (unsigned int i = BRANCHES_INTO_HANDLER; i > 0; i--) {
		struct scripted_branch branch = { .entry = { .from = nmi_handler_address(4 * i - 2),
							     .to = nmi_handler_address(4 * i),
							     .predicted = 1,
							     .type = PERF_BR_COND } };

		add_older_branch(lbr, &branch);
	}
}

struct lbr *lbr_read_at_overflow(const struct scripted_history *history)
{
	struct lbr *lbr = this_cpu_ptr(recorders);

	lbr->stack.nr = 0;
	if (vendor_has(LACKS_FREEZE))
		add_way_into_handler(lbr);
	add_history(lbr, history, vendor_has(LACKS_FREEZE) ? 0 : READ_ONCE(knobs.skid));
	driver_state_update(lbr);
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
		lbr->stack.nr = 0;
		add_history(lbr, step_history() ?: &playback->script->snapshot, 0);
		driver_state_update(lbr);
		atomic64_inc(&playback->snapshots);
	}
	memcpy(entries, lbr->entries, count * sizeof(*entries));
	local_irq_restore(flags);
	return count;
}
