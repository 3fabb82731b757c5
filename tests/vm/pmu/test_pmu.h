/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A CPU PMU for guests that have none. Its samples come from a script, and pass through the
 * kernel's real perf and BPF code. guests/pmu.py drives it, and says what a script may hold.
 *
 * ../README.md says what it models. The module cannot be unloaded.
 */
#pragma once

#include <linux/hrtimer.h>
#include <linux/perf_event.h>
#include <linux/seq_file.h>
#include <linux/version.h>

#define MAX_BRANCHES 64
#define MAX_FRAMES 256
#define BRANCH_COUNTER_WIDTH 2

/* Under emulation, more frequent overflows would leave no time for anything else. */
#define MIN_INTERVAL_NS (500 * NSEC_PER_USEC)

#define KERNEL_HAS_PMU_CONTEXTS (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))
#define KERNEL_HAS_BRANCH_COUNTERS (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 8, 0))
#define KERNEL_HAS_AMD_SNAPSHOT (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 10, 0))

/* PERF_SAMPLE_BRANCH_COUNTERS, which 6.1 lacks and never lets through. */
#define BRANCH_COUNTERS BIT(19)

/* The next four structures are what guests/pmu.py writes. They have no padding. */
struct scripted_branch {
	struct perf_branch_entry entry;
	u64 counters;
};

struct scripted_history {
	u64 hw_idx;
	u64 count;
	struct scripted_branch branches[MAX_BRANCHES];
};

struct scripted_sample {
	u64 ip; /* 0 keeps the interrupted registers and their real call chain */
	u32 in_kernel;
	u16 kernel_depth;
	u16 user_depth;
	u64 frames[MAX_FRAMES]; /* the kernel's, then the user's */
	struct scripted_history history;
};

struct script {
	char comm[TASK_COMM_LEN]; /* empty for any task */
	u64 limit;
	u64 sample_count;
	struct scripted_history snapshot;
	struct scripted_sample samples[];
};

struct tally {
	atomic64_t delivered;
	atomic64_t reached_program;
};

/* A script and how far it has got. */
struct playback {
	struct script *script;
	bool stopped;
	atomic64_t position;
	atomic64_t snapshots;
	struct tally tallies[]; /* one for each sample */
};

enum vendor_feature {
	HAS_EVENTS = BIT(0),
	HAS_SNAPSHOT = BIT(1),
	REPORTS_PREDICTION = BIT(2),
	REPORTS_TRANSACTIONS = BIT(3),
	REPORTS_CYCLES = BIT(4),
	REPORTS_TYPE_ON_REQUEST = BIT(5),
	REPORTS_TYPE = BIT(6),
	REPORTS_SPECULATION = BIT(7),
	REPORTS_HW_INDEX = BIT(8),
	/* Unused slots show as zeros, unless the driver has a reason to filter in software. */
	LEAKS_EMPTY_ENTRIES = BIT(9),
	/* The entries arrive as scripted, whatever the event asked for. */
	PASSES_EVERYTHING = BIT(10),
	/* The record does not freeze at an overflow, and so runs on into the NMI's handler. */
	LACKS_FREEZE = BIT(11),
	/* Even CPUs belong to the first PMU, and odd ones to the second. */
	IS_HYBRID = BIT(12),
};

struct vendor {
	const char *name;
	const char *pmu_name; /* NULL if sysfs shows none */
	unsigned int features;
	unsigned int depth;
	unsigned int branch_counters;
	unsigned int max_precise;
	unsigned int writes_per_switch; /* to MSRs, to wipe the record */
	int (*check_branch_event)(struct perf_event *event);
};

/* What a test may vary for any vendor. Each is a file, and 0 by default. */
struct knobs {
	u32 megahertz;     /* new events count cycles at this rate, on a busy CPU */
	u32 odd_megahertz; /* the same for an event of an odd CPU */
	u32 skid;          /* so many of the newest branches come after the freeze */
	u32 msr_write_ns;
	u32 lbr_needs_sampling; /* new counting events record nothing, as on Intel in Linux 6.8 */
	u32 no_nmi;             /* overflows are handled in the timer's interrupt */
	u32 in_entry;           /* NMIs come in the kernel's entry code for system calls */
};

struct counter {
	struct perf_event *event;
	struct list_head link;
	struct list_head cpu_link; /* while the event is on a CPU */
	/* It is pinned to the CPU that starts and stops it, so the three never race. */
	struct hrtimer timer;
	u64 counted_until;
	bool uses_lbr;

	/* Kept while the event is stopped, or a task that often sleeps would never be sampled. */
	s64 time_to_overflow;

	/* For a counter of cycles; `megahertz` is 0 in a steady one. */
	u32 megahertz;
	bool counting;
	u64 overflowed_period; /* of an overflow that is yet to be delivered */
	u64 overflowed_at;
};

/* One CPU's branch recorder. Its events share the filter and the buffer, as on real hardware. */
struct lbr {
	unsigned int users;
	u64 filter;
	u64 switches;
	u64 msr_writes;
	struct perf_branch_stack stack;
	struct perf_branch_entry entries[MAX_BRANCHES]; /* the storage of stack.entries */
	u64 counters[MAX_BRANCHES];
};

/* What the kernel does not export. */
struct kernel_symbols {
	typeof(perf_event_overflow) *perf_event_overflow;
	typeof(perf_sample_event_took) *perf_sample_event_took;
	typeof(perf_sched_cb_inc) *perf_sched_cb_inc;
	typeof(perf_sched_cb_dec) *perf_sched_cb_dec;
	int __percpu *bpf_prog_active;
};

/* module.c */
extern struct kernel_symbols kernel_symbols;
extern void *(*lookup_name)(const char *name);

/* control.c. Having interrupts off is enough to read the playback. */
extern struct playback __rcu *current_playback;
extern struct knobs knobs;
void control_init(void);

/* cycles.c */
void cycles_start(struct counter *counter);
void cycles_stop(struct counter *counter);
void cycles_update(struct counter *counter);
void cycles_follow_switch(struct counter *counter);
u64 cycles_take_overflow(struct counter *counter);

/* driver_state.c */
int driver_state_init(void);
void driver_state_update(const struct lbr *lbr);

/* event.c */
extern struct pmu test_pmu, atom_pmu;
int pmus_register(void);
bool pmu_has_cpu(const struct pmu *pmu, int cpu);
void counter_arm(struct counter *counter, s64 delay);
int events_show(struct seq_file *file, void *unused);

/* lbr.c. All but the first three need interrupts off. */
int lbr_init(void);
void lbr_clear_all(void);
int switches_show(struct seq_file *file, void *unused);
int lbr_acquire(const struct perf_event *event);
void lbr_release(void);
void lbr_switch_in(void);
struct lbr *lbr_read_at_overflow(const struct scripted_history *history);
int lbr_snapshot(struct perf_branch_entry *entries, unsigned int room);

/* nmi.c */
int nmi_init(void);
bool nmi_raise(struct perf_event *event, u64 period);
u64 nmi_handler_address(unsigned int offset);

/* overflow.c */
int overflow_init(void);
bool overflow_is_wanted(struct pt_regs *interrupted);
bool overflow_deliver(struct perf_event *event, u64 period, struct pt_regs *interrupted);

/* step.c. A task that is not stepped has no history. */
extern const struct file_operations step_fops;
int step_init(void);
const struct scripted_history *step_history(void);

/* sysfs.c */
extern const struct attribute_group *sysfs_groups[];
int sysfs_refresh(void);

/* vendor.c */
extern const struct vendor *current_vendor;
const struct vendor *vendor_find(const char *name);
int vendor_check_event(struct perf_event *event);
bool records_branches(const struct perf_event *event);
unsigned int count_logged_events(struct perf_event *leader);

static inline bool vendor_has(enum vendor_feature feature)
{
	return current_vendor->features & feature;
}
