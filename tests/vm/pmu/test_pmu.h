/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A CPU PMU for guests that have none. Its samples come from a script, and pass through the
 * kernel's real perf and BPF code. guests/pmu.py drives it, and says what a script may hold.
 *
 * An event "occurs" once a nanosecond. Overflows come from a timer interrupt, not an NMI, so
 * they never land where interrupts are off. The module cannot be unloaded.
 */
#pragma once

#include <linux/perf_event.h>
#include <linux/seq_file.h>
#include <linux/version.h>

#define MAX_BRANCHES 64
#define MAX_FRAMES 256
#define BRANCH_COUNTER_WIDTH 2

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
};

struct vendor {
	const char *name;
	const char *pmu_name; /* NULL if sysfs shows none */
	unsigned int features;
	unsigned int depth;
	unsigned int branch_counters;
	unsigned int max_precise;
	int (*check_branch_event)(struct perf_event *event);
};

/* One CPU's branch recorder. Its events share the filter and the buffer, as on real hardware. */
struct lbr {
	unsigned int users;
	u64 filter;
	struct perf_branch_stack stack;
	struct perf_branch_entry entries[MAX_BRANCHES]; /* the storage of stack.entries */
	u64 counters[MAX_BRANCHES];
};

/* What the kernel does not export. */
struct kernel_symbols {
	typeof(perf_event_overflow) *perf_event_overflow;
	typeof(perf_sample_event_took) *perf_sample_event_took;
	int __percpu *bpf_prog_active;
};

/* module.c */
extern struct kernel_symbols kernel_symbols;

/* control.c. Having interrupts off is enough to read the playback. */
extern struct playback __rcu *current_playback;
void control_init(void);

/* event.c */
extern struct pmu test_pmu;
int events_show(struct seq_file *file, void *unused);

/* lbr.c. All but the first two need interrupts off. */
int lbr_init(void);
void lbr_clear_all(void);
int lbr_acquire(const struct perf_event *event);
void lbr_release(const struct perf_event *event);
struct lbr *lbr_read(const struct scripted_history *history);
int lbr_snapshot(struct perf_branch_entry *entries, unsigned int room);

/* overflow.c */
int overflow_init(void);
bool overflow_deliver(struct perf_event *event, u64 period);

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
