// SPDX-License-Identifier: BSD-2-Clause
/*
 * The files in /sys/kernel/debug/test_pmu:
 *
 *   vendor   write the name of the driver to imitate
 *   script   write a struct script, in one call, to play it from the start
 *   stop     write anything to end the samples; when the call returns, their tallies are final
 *   step     runs a call chain whose snapshots are real; see step.c
 *   tallies  the number of snapshots, then for each sample "delivered reached_program"
 *   events   the open events
 *   switches for each CPU "switches msr_writes": what context switches have paid for its LBR
 *   knobs/   one number for each field of struct knobs
 */
#include <linux/debugfs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "test_pmu.h"

#define MAX_VENDOR_NAME 32

struct playback __rcu *current_playback;
struct knobs knobs;

/* Orders the users of these files. Interrupts rely on RCU instead. */
static DEFINE_MUTEX(control_lock);

static struct playback *locked_playback(void)
{
	return rcu_dereference_protected(current_playback, lockdep_is_held(&control_lock));
}

static bool is_valid_script(const struct script *script, size_t size)
{
	if (size < sizeof(*script) || size != struct_size(script, samples, script->sample_count))
		return false;

	for (u64 i = 0; i < script->sample_count; i++) {
		const struct scripted_sample *sample = &script->samples[i];

		if (sample->history.count > MAX_BRANCHES ||
		    sample->kernel_depth + sample->user_depth > MAX_FRAMES)
			return false;
	}
	return script->snapshot.count <= MAX_BRANCHES;
}

static void replace_playback(struct playback *playback)
{
	struct playback *old;

	mutex_lock(&control_lock);
	old = locked_playback();
	RCU_INIT_POINTER(current_playback, NULL);
	synchronize_rcu_expedited();
	lbr_clear_all();
	rcu_assign_pointer(current_playback, playback);
	mutex_unlock(&control_lock);

	if (old)
		kvfree(old->script);
	kvfree(old);
}

/* On success the playback owns the script. */
static int play(struct script *script, size_t size)
{
	struct playback *playback;

	if (!is_valid_script(script, size))
		return -EINVAL;

	playback = kvzalloc(struct_size(playback, tallies, script->sample_count), GFP_KERNEL);
	if (!playback)
		return -ENOMEM;

	playback->script = script;
	replace_playback(playback);
	return 0;
}

static ssize_t script_write(struct file *file, const char __user *data, size_t size, loff_t *at)
{
	struct script *script = vmemdup_user(data, size);
	int r;

	if (IS_ERR(script))
		return PTR_ERR(script);

	r = play(script, size);
	if (r < 0) {
		kvfree(script);
		return r;
	}
	return size;
}

static ssize_t stop_write(struct file *file, const char __user *data, size_t size, loff_t *at)
{
	struct playback *playback;

	mutex_lock(&control_lock);
	playback = locked_playback();
	if (playback)
		WRITE_ONCE(playback->stopped, true);
	mutex_unlock(&control_lock);
	synchronize_rcu_expedited();
	return size;
}

static ssize_t vendor_write(struct file *file, const char __user *data, size_t size, loff_t *at)
{
	char name[MAX_VENDOR_NAME] = "";
	const struct vendor *vendor;
	int r;

	if (size >= sizeof(name))
		return -EINVAL;
	if (copy_from_user(name, data, size))
		return -EFAULT;

	vendor = vendor_find(name);
	if (!vendor)
		return -EINVAL;

	mutex_lock(&control_lock);
	WRITE_ONCE(current_vendor, vendor);
	r = sysfs_refresh();
	mutex_unlock(&control_lock);
	return r < 0 ? r : (ssize_t)size;
}

static int tallies_show(struct seq_file *file, void *unused)
{
	struct playback *playback;

	mutex_lock(&control_lock);
	playback = locked_playback();
	seq_printf(file, "%lld\n", playback ? atomic64_read(&playback->snapshots) : 0);
	for (u64 i = 0; playback && i < playback->script->sample_count; i++)
		seq_printf(file, "%lld %lld\n", atomic64_read(&playback->tallies[i].delivered),
			   atomic64_read(&playback->tallies[i].reached_program));
	mutex_unlock(&control_lock);
	return 0;
}

static const struct file_operations script_fops = { .write = script_write };
static const struct file_operations stop_fops = { .write = stop_write };
static const struct file_operations vendor_fops = { .write = vendor_write };
DEFINE_SHOW_ATTRIBUTE(tallies);
DEFINE_SHOW_ATTRIBUTE(events);
DEFINE_SHOW_ATTRIBUTE(switches);

#define KNOB(name) debugfs_create_u32(#name, 0600, directory, &knobs.name)

static void create_knobs(struct dentry *directory)
{
	KNOB(megahertz);
	KNOB(odd_megahertz);
	KNOB(skid);
	KNOB(msr_write_ns);
	KNOB(lbr_needs_sampling);
	KNOB(no_nmi);
	KNOB(in_entry);
}

void control_init(void)
{
	struct dentry *directory = debugfs_create_dir("test_pmu", NULL);

	debugfs_create_file("vendor", 0200, directory, NULL, &vendor_fops);
	debugfs_create_file("script", 0200, directory, NULL, &script_fops);
	debugfs_create_file("stop", 0200, directory, NULL, &stop_fops);
	debugfs_create_file("step", 0600, directory, NULL, &step_fops);
	debugfs_create_file("tallies", 0400, directory, NULL, &tallies_fops);
	debugfs_create_file("events", 0400, directory, NULL, &events_fops);
	debugfs_create_file("switches", 0400, directory, NULL, &switches_fops);
	create_knobs(debugfs_create_dir("knobs", directory));
}
