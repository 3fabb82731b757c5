// SPDX-License-Identifier: BSD-2-Clause
/* /sys/bus/event_source/devices/cpu, as the real drivers fill it. */
#include <linux/device.h>
#include <linux/sysfs.h>

#include "test_pmu.h"

PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(umask, "config:8-15");
PMU_FORMAT_ATTR(edge, "config:18");
PMU_FORMAT_ATTR(inv, "config:23");
PMU_FORMAT_ATTR(cmask, "config:24-31");

static struct attribute *formats[] = {
	&format_attr_event.attr, &format_attr_umask.attr, &format_attr_edge.attr,
	&format_attr_inv.attr,   &format_attr_cmask.attr, NULL,
};

#define CAPABILITY(name, format, value)                                                            \
	static ssize_t name##_show(struct device *device, struct device_attribute *attribute,      \
				   char *buffer)                                                   \
	{                                                                                          \
		return sysfs_emit(buffer, format "\n", value);                                     \
	}                                                                                          \
	static DEVICE_ATTR_RO(name)

CAPABILITY(pmu_name, "%s", current_vendor->pmu_name);
CAPABILITY(branches, "%u", current_vendor->depth);
CAPABILITY(max_precise, "%u", current_vendor->max_precise);
CAPABILITY(branch_counter_nr, "%u", current_vendor->branch_counters);
CAPABILITY(branch_counter_width, "%u", BRANCH_COUNTER_WIDTH);

static struct attribute *capabilities[] = {
	&dev_attr_pmu_name.attr,
	&dev_attr_branches.attr,
	&dev_attr_max_precise.attr,
	&dev_attr_branch_counter_nr.attr,
	&dev_attr_branch_counter_width.attr,
	NULL,
};

static bool vendor_shows(const struct attribute *attribute)
{
	if (attribute == &dev_attr_pmu_name.attr)
		return current_vendor->pmu_name;
	if (attribute == &dev_attr_branches.attr)
		return current_vendor->depth > 0;
	if (attribute == &dev_attr_max_precise.attr)
		return vendor_has(HAS_EVENTS);
	return current_vendor->branch_counters > 0;
}

static umode_t capability_mode(struct kobject *object, struct attribute *attribute, int index)
{
	return vendor_shows(attribute) ? attribute->mode : 0;
}

static const struct attribute_group format_group = {
	.name = "format",
	.attrs = formats,
};

static const struct attribute_group capability_group = {
	.name = "caps",
	.attrs = capabilities,
	.is_visible = capability_mode,
};

static ssize_t cpus_show(struct device *device, struct device_attribute *attribute, char *buffer)
{
	int cpu, size = 0;

	for_each_online_cpu(cpu) if (pmu_has_cpu(dev_get_drvdata(device), cpu)) size +=
		sysfs_emit_at(buffer, size, "%s%d", size ? "," : "", cpu);
	return size + sysfs_emit_at(buffer, size, "\n");
}
static DEVICE_ATTR_RO(cpus);

static struct attribute *hybrid_attributes[] = { &dev_attr_cpus.attr, NULL };

static umode_t hybrid_mode(struct kobject *object, struct attribute *attribute, int index)
{
	return vendor_has(IS_HYBRID) ? attribute->mode : 0;
}

static const struct attribute_group hybrid_group = {
	.attrs = hybrid_attributes,
	.is_visible = hybrid_mode,
};

const struct attribute_group *sysfs_groups[] = { &format_group, &capability_group, &hybrid_group,
						 NULL };

int sysfs_refresh(void)
{
	int r;

	r = sysfs_update_groups(&test_pmu.dev->kobj, sysfs_groups);
	if (r < 0)
		return r;
	return sysfs_update_groups(&atom_pmu.dev->kobj, sysfs_groups);
}
