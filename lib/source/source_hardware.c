/* SPDX-License-Identifier: BSD-2-Clause */
/* The sources that sample the branch hardware: its history, and Intel's call stacks. */
#include "lib/kernel/filters.h"
#include "lib/kernel/kernel_features.h"
#include "lib/kernel/privileges.h"
#include "lib/process/ring.h"
#include "lib/source/self_test.h"
#include "lib/source/source.h"

#define CALL_STACK_FILTER                                                                          \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_CYCLES |  \
	 PERF_SAMPLE_BRANCH_NO_FLAGS)

int explain_branch_failure(int error, const struct plan *plan)
{
	if (error == -EACCES || error == -EPERM)
		return explain_perf_failure(error, plan->sampling_config.event);
	if (error == -EBUSY)
		return fail(error, "another tool is using the branch hardware");
	if (!plan->pmus.count ||
	    (error == -ENOENT && streq(plan->sampling_config.event, plan->hardware->event)))
		return fail(-EOPNOTSUPP,
			    "the CPU's performance counters are not available, as in most "
			    "virtual machines");
	if (error == -EOPNOTSUPP || error == -EINVAL)
		return fail(-EOPNOTSUPP,
			    "the CPU has performance counters but gives no branch records");
	return explain_perf_failure(error, plan->sampling_config.event);
}

static int plan_common(const struct sampling *sampling, struct plan *plan)
{
	struct perf_event_attr *attributes = &plan->event.attributes;
	const struct branch_hardware *hardware = plan->hardware;
	int r;

	r = plan_event(plan, sampling, *sampling->event ? sampling->event : hardware->event);
	if (r < 0)
		return r;
	if (!plan_uses_pmu(plan))
		return fail(-EOPNOTSUPP, "the software event %s has no branch records",
			    sampling->event);

	if (hardware->events_a_second && !sampling->period)
		plan_fix_period(plan, hardware->events_a_second);

	attributes->sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_CALLCHAIN;
	/* Where BPF unwinds user stacks, the kernel's own walk would bypass the device guard. */
	attributes->exclude_callchain_user = plan->bpf.unwinds;
	plan->bpf.source.has_call_chain = true;
	plan->bpf.program = "sample_hardware";
	plan->bpf.source.depth = min(sampling->depth ?: SAMPLE_MAX_ENTRIES,
				     pmus_depth(&plan->pmus) ?: SAMPLE_MAX_ENTRIES);
	plan->sampling_config.depth =
		sampling->depth || pmus_depth(&plan->pmus) ? plan->bpf.source.depth : 0;
	return 0;
}

static int finish(const struct sampling *sampling, struct plan *plan)
{
	plan->bpf.source.flags = filter_sample_flags(&plan->event.attributes);
	filter_describe(&plan->event.attributes, &plan->sampling_config);
	return self_test(sampling, plan);
}

/* Drops the extra branch flags, the exclusion of guests, or both, until the driver accepts. */
static int try_downward(struct plan *plan, uint64_t filter)
{
	struct perf_event_attr *attributes = &plan->event.attributes;
	int r = -EOPNOTSUPP;

	for (int dropped = 0; dropped < 4 && (r == -EOPNOTSUPP || r == -EINVAL); dropped++) {
		attributes->branch_sample_type =
			filter | (dropped & 1 ? 0 : plan->hardware->rich_flags);
		attributes->exclude_guest = !(dropped & 2);
		r = plan_try(plan);
	}
	return r;
}

/* Blames the user's event or filter for a refusal, if the hardware's usual ones do open. */
static int explain_refusal(int error, const struct sampling *sampling, const struct plan *plan)
{
	struct sampling usual = { .frequency = sampling->frequency };
	struct plan plain = { .hardware = plan->hardware, .pmus = plan->pmus };

	if ((!*sampling->event && !sampling->filter && !sampling->period) ||
	    plan_common(&usual, &plain) < 0 || try_downward(&plain, PERF_SAMPLE_BRANCH_ANY) < 0)
		return explain_branch_failure(error, plan);
	return fail(
		-EINVAL,
		"%s refuses this event, period or filter; it takes --event %s with --filter any",
		plan->hardware->name, plan->hardware->event);
}

static int add_counter(struct plan *plan, const char *name)
{
	const struct perf_event_attr *leader = &plan->event.attributes;
	uint32_t room = min(pmus_branch_counters(&plan->pmus), MAX_COUNTERS);
	size_t used = strlen(plan->sampling_config.counters);
	struct planned_event *counter = &plan->counters[plan->counter_count];

	if (!room)
		return fail(
			-EINVAL,
			"--counters needs an Intel CPU that logs events in its LBR (Sierra Forest, "
			"Lunar Lake or later) and Linux 6.8; try --event %s, which samples on it",
			name);
	if (plan->counter_count == room)
		return fail(-EINVAL, "--counters takes at most %u events here", room);
	if (used + strlen(name) + strlen(",") >= sizeof(plan->sampling_config.counters))
		return fail(-EINVAL, "the names of --counters are too long; give raw events");

	/* Without the sample type, the kernel silently forgets the branch flags. */
	counter->attributes = (struct perf_event_attr){
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = BRANCH_COUNTERS_BIT |
				      (leader->branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL),
		.exclude_user = leader->exclude_user,
		.exclude_kernel = leader->exclude_kernel,
		.exclude_hv = leader->exclude_hv,
		.exclude_guest = leader->exclude_guest,
	};
	plan->counter_count++;
	snprintf(plan->sampling_config.counters + used,
		 sizeof(plan->sampling_config.counters) - used, "%s%s", used ? "," : "", name);
	return plan_encode(plan, name, counter);
}

static int plan_counters(const struct sampling *sampling, struct plan *plan)
{
	AUTO_FREE char *names = xstrdup(sampling->counters);
	int r;

	for (char *rest = names, *name; (name = strtok_r(rest, ", ", &rest));) {
		r = add_counter(plan, name);
		if (r < 0)
			return r;
	}
	if (!plan->counter_count)
		return 0;

	plan->bpf.source.counters = true;
	r = plan_try(plan);
	if (r < 0)
		return fail(-EINVAL,
			    "the PMU refuses to log %s: %s; an event may have a number and a unit "
			    "mask, and no other modifier",
			    plan->sampling_config.counters, strerror(-r));
	return 0;
}

/* Where the kernel refuses the extended registers, BPF still has the two that it can read. */
static void plan_registers(struct plan *plan)
{
	struct perf_event_attr before = plan->event.attributes;
	uint64_t registers = plan->hardware->registers & ~(uint64_t)REGISTERS_IN_BPF;

	if (!registers)
		return;

	plan->event.attributes.sample_type |= RING_SAMPLE_FIELDS;
	plan->event.attributes.sample_regs_intr = registers << PERF_FIRST_PMU_REGISTER;
	plan->bpf.source.ring_registers = plan_try(plan) >= 0;
	if (!plan->bpf.source.ring_registers)
		plan->event.attributes = before;
}

int plan_hardware(const struct sampling *sampling, struct plan *plan)
{
	const struct perf_event_attr *attributes = &plan->event.attributes;
	uint64_t filter = sampling->filter ?: PERF_SAMPLE_BRANCH_ANY;
	bool user_only = plan->hardware->user_branches_only;
	int r;

	r = plan_common(sampling, plan);
	if (r < 0)
		return r;

	if (user_only && attributes->exclude_user)
		return fail(-EINVAL,
			    "%s gives branches in user space only; leave out --kernel, or try "
			    "--source stacks for the kernel's call stacks",
			    plan->hardware->name);

	filter |= attributes->exclude_user ? 0 : PERF_SAMPLE_BRANCH_USER;
	filter |= attributes->exclude_kernel || user_only ? 0 : PERF_SAMPLE_BRANCH_KERNEL;
	r = try_downward(plan, filter);
	if (r < 0)
		return explain_refusal(r, sampling, plan);

	r = plan_counters(sampling, plan);
	if (r < 0)
		return r;

	plan_registers(plan);
	return finish(sampling, plan);
}

int plan_call_stacks(const struct sampling *sampling, struct plan *plan)
{
	int r;

	plan->per_task = !kernel_keeps_call_stacks();
	r = plan_common(sampling, plan);
	if (r < 0)
		return r;

	plan->event.attributes.branch_sample_type = CALL_STACK_FILTER;
	r = plan_try(plan);
	if (plan->pmus.count &&
	    (r == -EOPNOTSUPP || r == -EINVAL || (r >= 0 && !plan->hardware->call_stacks)))
		return fail(-EOPNOTSUPP, "it needs the LBR of an Intel CPU, Haswell or later");
	if (r < 0)
		return explain_branch_failure(r, plan);

	if (plan->per_task && plan->bpf.scope != SCOPE_TREE)
		return fail(-EINVAL,
			    "before Linux 6.15, the source callstack needs a pid or a command; "
			    "for more processes, try --source stacks");
	return finish(sampling, plan);
}
