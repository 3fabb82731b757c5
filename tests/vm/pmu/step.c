// SPDX-License-Identifier: BSD-2-Clause
/*
 * Real branches for snapshots. A call chain is run with the trap flag set, and each instruction
 * that does not lead to the next is recorded, with the type that the kernel's own decoder gives
 * it. So a snapshot that a probe takes on the way holds what the probe really takes to get there.
 *
 * Whoever writes a pid to /sys/kernel/debug/test_pmu/step runs this chain:
 *
 *   step_outer -> step_middle -> step_inner -> __x64_sys_getpgid(pid)
 *                             -> send_sig(SIGURG) to itself, which passes a tracepoint
 *
 * Reading the file gives the last run's branches as "from to type", oldest first.
 */
#include <asm/insn.h>
#include <linux/fs.h>
#include <linux/kdebug.h>
#include <linux/sched/signal.h>

#include "test_pmu.h"

/* No clone or tail call may hide a function of the chain. */
#define IN_CHAIN static noinline __noclone __attribute__((optimize("no-optimize-sibling-calls")))

/* More taken branches than a record holds, so that it shows nothing of what ran before. */
#define LEAD_IN_TURNS (2 * MAX_BRANCHES)

#define LOG_LENGTH 4096

static struct {
	typeof(insn_decode) *insn_decode;
	int (*branch_type)(unsigned long from, unsigned long to, int abort);
	int (*common_branch_type)(int type);
	long (*getpgid)(const struct pt_regs *registers);
} kernel;

static DEFINE_MUTEX(step_lock);
static struct task_struct *stepped_task;
static unsigned long last_address;
static struct perf_branch_entry branch_log[LOG_LENGTH]; /* a ring */
static u64 logged;

static void record_branch(unsigned long from, unsigned long to)
{
	branch_log[logged++ % LOG_LENGTH] = (struct perf_branch_entry){
		.from = from,
		.to = to,
		.predicted = 1,
		.type = kernel.common_branch_type(kernel.branch_type(from, to, 0)),
	};
}

static int on_trap(struct notifier_block *block, unsigned long reason, void *data)
{
	const struct die_args *trap = data;
	unsigned long address = trap->regs->ip;
	struct insn last;

	if (reason != DIE_DEBUG || current != stepped_task)
		return NOTIFY_DONE;

	/* A string instruction traps at each of its turns, without moving on. */
	if (last_address && address != last_address &&
	    kernel.insn_decode(&last, (void *)last_address, MAX_INSN_SIZE, INSN_MODE_64) == 0 &&
	    address != last_address + last.length)
		record_branch(last_address, address);
	last_address = address;

	/* The recording ends here, as with a real driver. The rest would be slow to step. */
	if (address == (unsigned long)lbr_snapshot)
		trap->regs->flags &= ~X86_EFLAGS_TF;
	return NOTIFY_STOP;
}

static struct notifier_block trap_notifier = { .notifier_call = on_trap };

static __always_inline void set_trap_flag(bool on)
{
	unsigned long flags = native_save_fl() & ~X86_EFLAGS_TF;

	last_address = 0;
	asm volatile("push %0; popf" : : "r"(flags | (on ? X86_EFLAGS_TF : 0)) : "memory", "cc");
}

const struct scripted_history *step_history(void)
{
	static struct scripted_history history;

	if (current != stepped_task)
		return NULL;

	history.count = min_t(u64, logged, current_vendor->depth);
	for (u64 age = 0; age < history.count; age++)
		history.branches[age].entry = branch_log[(logged - 1 - age) % LOG_LENGTH];
	return &history;
}

IN_CHAIN long step_inner(const struct pt_regs *registers)
{
	return kernel.getpgid(registers);
}

IN_CHAIN long step_middle(const struct pt_regs *registers)
{
	step_inner(registers);
	return send_sig(SIGURG, current, 0);
}

IN_CHAIN long step_outer(const struct pt_regs *registers)
{
	for (volatile int turn = 0; turn < LEAD_IN_TURNS; turn++)
		continue;
	return step_middle(registers);
}

static ssize_t step_write(struct file *file, const char __user *data, size_t size, loff_t *at)
{
	struct pt_regs registers = {};
	unsigned long flags;
	long pid;
	int r = kstrtol_from_user(data, size, 10, &pid);

	if (r < 0)
		return r;

	registers.di = pid;
	mutex_lock(&step_lock);
	local_irq_save(flags);
	logged = 0;
	stepped_task = current;
	set_trap_flag(true);
	step_outer(&registers);
	set_trap_flag(false);
	stepped_task = NULL;
	local_irq_restore(flags);
	mutex_unlock(&step_lock);
	return size;
}

static int step_show(struct seq_file *file, void *unused)
{
	mutex_lock(&step_lock);
	for (u64 i = logged - min_t(u64, logged, LOG_LENGTH); i < logged; i++) {
		const struct perf_branch_entry *entry = &branch_log[i % LOG_LENGTH];

		seq_printf(file, "%llu %llu %u\n", entry->from, entry->to, (u32)entry->type);
	}
	mutex_unlock(&step_lock);
	return 0;
}

static int step_open(struct inode *inode, struct file *file)
{
	return single_open(file, step_show, NULL);
}

const struct file_operations step_fops = {
	.open = step_open,
	.read = seq_read,
	.write = step_write,
	.release = single_release,
};

int step_init(void)
{
	kernel.insn_decode = lookup_name("insn_decode");
	kernel.branch_type = lookup_name("branch_type");
	kernel.common_branch_type = lookup_name("common_branch_type");
	kernel.getpgid = lookup_name("__x64_sys_getpgid");
	if (!kernel.insn_decode || !kernel.branch_type || !kernel.common_branch_type ||
	    !kernel.getpgid)
		return -ENOENT;

	return register_die_notifier(&trap_notifier);
}
