// SPDX-License-Identifier: BSD-2-Clause
/* What each imitated driver reports, and which events it refuses with which error. */
#include <linux/string.h>

#include "test_pmu.h"

#define AMD_TAKEN_BRANCHES 0xc4
#define BRS_DEPTH 16
#define EVENT_AND_UMASK 0xffffULL

#define TRANSACTION_FILTERS                                                                        \
	(PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX)

#define NOT_WITH_CALL_STACK                                                                        \
	(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |    \
	 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND | TRANSACTION_FILTERS)

#define NOT_ON_LBR_V2                                                                              \
	(PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS |                             \
	 PERF_SAMPLE_BRANCH_NO_CYCLES | TRANSACTION_FILTERS)

#define INTEL_FEATURES                                                                             \
	(HAS_EVENTS | HAS_SNAPSHOT | REPORTS_PREDICTION | REPORTS_TRANSACTIONS | REPORTS_CYCLES)

#define LBR_V2_FEATURES                                                                            \
	(HAS_EVENTS | REPORTS_PREDICTION | REPORTS_SPECULATION | REPORTS_TYPE_ON_REQUEST |         \
	 (KERNEL_HAS_AMD_SNAPSHOT ? HAS_SNAPSHOT : 0))

/* An event that asks for counters alone is logged in its leader's records, and has none. */
bool records_branches(const struct perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       (event->attr.branch_sample_type & ~(PERF_SAMPLE_BRANCH_PLM_ALL | BRANCH_COUNTERS));
}

static bool asks_for(const struct perf_event *event, u64 flags)
{
	return event->attr.branch_sample_type & flags;
}

unsigned int count_logged_events(struct perf_event *leader)
{
	unsigned int count = asks_for(leader, BRANCH_COUNTERS);
	struct perf_event *sibling;

	list_for_each_entry(sibling, &leader->sibling_list, sibling_list)
		count += asks_for(sibling, BRANCH_COUNTERS);
	return count;
}

static int check_branch_counters(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader;
	/* A new sibling is not on its leader's list yet. */
	unsigned int logged = count_logged_events(leader) + (event != leader);

	if (logged > current_vendor->branch_counters || (event->attr.config & ~EVENT_AND_UMASK))
		return -EINVAL;
	if (!records_branches(leader) || asks_for(leader, PERF_SAMPLE_BRANCH_CALL_STACK) ||
	    asks_for(event, PERF_SAMPLE_BRANCH_CALL_STACK))
		return -EINVAL;
	return 0;
}

static int check_intel(struct perf_event *event)
{
	if (asks_for(event, PERF_SAMPLE_BRANCH_CALL_STACK) && asks_for(event, NOT_WITH_CALL_STACK))
		return -EINVAL;
	return asks_for(event, BRANCH_COUNTERS) ? check_branch_counters(event) : 0;
}

static int check_brs(struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type != PERF_TYPE_RAW || attr->config != AMD_TAKEN_BRANCHES)
		return -EINVAL;
	if (attr->freq || attr->sample_period <= BRS_DEPTH)
		return -EINVAL;
	if ((attr->branch_sample_type & ~PERF_SAMPLE_BRANCH_PLM_ALL) != PERF_SAMPLE_BRANCH_ANY)
		return -EINVAL;
	return 0;
}

static int check_lbr_v2(struct perf_event *event)
{
	if (!KERNEL_HAS_AMD_SNAPSHOT && !is_sampling_event(event))
		return -EINVAL;
	return asks_for(event, NOT_ON_LBR_V2) ? -EOPNOTSUPP : 0;
}

static int accept(struct perf_event *event)
{
	return 0;
}

static int refuse(struct perf_event *event)
{
	return -EOPNOTSUPP;
}

static const struct vendor vendors[] = {
	{
		.name = "absent",
	},
	{
		.name = "no-branches",
		.features = HAS_EVENTS,
		.check_branch_event = refuse,
	},
	{
		.name = "silent",
		.features = HAS_EVENTS,
		.check_branch_event = accept,
	},
	{
		.name = "verbatim",
		.features = HAS_EVENTS | HAS_SNAPSHOT | REPORTS_HW_INDEX | PASSES_EVERYTHING,
		.depth = MAX_BRANCHES,
		.branch_counters = KERNEL_HAS_BRANCH_COUNTERS ? 4 : 0,
		.max_precise = 3,
		.check_branch_event = check_intel,
	},
	{
		.name = "intel-lbr",
		.pmu_name = "skylake",
		.features = INTEL_FEATURES | REPORTS_TYPE_ON_REQUEST | REPORTS_HW_INDEX |
			    LEAKS_EMPTY_ENTRIES,
		.depth = 32,
		.max_precise = 3,
		.writes_per_switch = 3 * 32,
		.check_branch_event = check_intel,
	},
	{
		.name = "intel-arch-lbr",
		.pmu_name = "granite_rapids",
		.features = INTEL_FEATURES | REPORTS_TYPE,
		.depth = 32,
		.branch_counters = KERNEL_HAS_BRANCH_COUNTERS ? 4 : 0,
		.max_precise = 3,
		.writes_per_switch = 1,
		.check_branch_event = check_intel,
	},
	{
		.name = "intel-hybrid",
		.pmu_name = "alderlake_hybrid",
		.features = INTEL_FEATURES | REPORTS_TYPE | IS_HYBRID,
		.depth = 32,
		.max_precise = 3,
		.writes_per_switch = 1,
		.check_branch_event = check_intel,
	},
	{
		.name = "amd-brs",
		.features = HAS_EVENTS,
		.depth = BRS_DEPTH,
		.writes_per_switch = 1,
		.check_branch_event = check_brs,
	},
	{
		.name = "amd-lbr-v2",
		.features = LBR_V2_FEATURES,
		.depth = 16,
		.writes_per_switch = 2 * 16 + 1,
		.check_branch_event = check_lbr_v2,
	},
	{
		.name = "amd-lbr-v2-no-freeze",
		.features = LBR_V2_FEATURES | LACKS_FREEZE,
		.depth = 16,
		.writes_per_switch = 2 * 16 + 1,
		.check_branch_event = check_lbr_v2,
	},
};

const struct vendor *current_vendor = &vendors[0];

const struct vendor *vendor_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
		if (sysfs_streq(vendors[i].name, name))
			return &vendors[i];
	return NULL;
}

int vendor_check_event(struct perf_event *event)
{
	const struct vendor *vendor = READ_ONCE(current_vendor);
	const struct perf_event_attr *attr = &event->attr;

	if (!(vendor->features & HAS_EVENTS))
		return -ENOENT;
	if (attr->type != event->pmu->type && attr->type != PERF_TYPE_HARDWARE &&
	    attr->type != PERF_TYPE_HW_CACHE)
		return -ENOENT;
	if (event->pmu == &atom_pmu && !(vendor->features & IS_HYBRID))
		return -ENOENT;
	if (event->cpu >= 0 && !pmu_has_cpu(event->pmu, event->cpu))
		return -ENOENT;
	if (attr->type == PERF_TYPE_HARDWARE && attr->config >= PERF_COUNT_HW_MAX)
		return -EINVAL;
	if (attr->precise_ip > vendor->max_precise)
		return -EOPNOTSUPP;
	return has_branch_stack(event) ? vendor->check_branch_event(event) : 0;
}
