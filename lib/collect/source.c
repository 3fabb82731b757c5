/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/source.h"

#include <sched.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/collect/filters.h"
#include "lib/collect/privileges.h"
#include "lib/collect/ring.h"

struct aggregator_settings plan_aggregator(const struct plan *plan, const struct sampling *sampling,
					   enum scope scope)
{
	return (struct aggregator_settings){
		.program = plan->program,
		.memory = sampling->memory,
		.kernel_start = KERNEL_START_64,
		.callers = plan->recipe.callers,
		.depth = plan->recipe.depth,
		.sample_flags = plan->sample_flags,
		.scope = scope,
	};
}

int plan_open_event(const struct plan *plan, int cpu)
{
	struct perf_event_attr attributes = plan->attributes;

	attributes.disabled = 1;
	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	ring_prepare_attributes(&attributes);
	pmus_direct(&plan->pmus, cpu, &attributes);
	return perf_open(&attributes, -1, cpu, -1);
}

static int try_event(const struct plan *plan)
{
	AUTO_CLOSE int fd = plan_open_event(plan, sched_getcpu());

	return fd < 0 ? fd : 0;
}

static int explain_hardware(int error, const struct plan *plan)
{
	if (error == -EACCES || error == -EPERM)
		return explain_perf_failure(error, plan->recipe.event);
	if (!plan->pmus.count)
		return fail(error, "the CPU's performance counters are not available, as in most "
				   "virtual machines");
	if (error == -EOPNOTSUPP || error == -EINVAL)
		return fail(error, "the CPU has performance counters but gives no branch records");
	if (error == -EBUSY)
		return fail(error, "another tool is using the branch hardware");
	return explain_perf_failure(error, plan->recipe.event);
}

static int probe_hardware(const struct sampling *sampling, struct plan *plan)
{
	/* The richest first. POWER refuses to save types. */
	static const uint64_t filters[] = { PERF_SAMPLE_BRANCH_TYPE_SAVE, 0 };
	int r = -EOPNOTSUPP;

	plan->program = "sample_hardware";
	pmus_scan(&plan->pmus, PMU_DIRECTORY);
	fill_text(plan->recipe.event, sizeof(plan->recipe.event), "cycles");
	plan->recipe.depth = least(sampling->depth ?: SAMPLE_MAX_ENTRIES,
				   pmus_depth(&plan->pmus) ?: SAMPLE_MAX_ENTRIES);
	plan->attributes = (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.freq = 1,
		.sample_freq = sampling->frequency,
		.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_CALLCHAIN,
		.wakeup_events = 1, /* rules out large PEBS, which would bypass BPF */
		.exclude_guest = 1,
	};

	for (size_t i = 0; i < LENGTH(filters) && r < 0; i++) {
		plan->attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | filters[i] |
						      PERF_SAMPLE_BRANCH_USER |
						      PERF_SAMPLE_BRANCH_KERNEL;
		r = try_event(plan);
	}
	if (r < 0)
		return explain_hardware(r, plan);

	plan->sample_flags = filter_sample_flags(&plan->attributes);
	filter_describe(&plan->attributes, &plan->recipe);
	return 0;
}

static int probe_timer(const struct sampling *sampling, struct plan *plan)
{
	int r;

	fill_text(plan->recipe.event, sizeof(plan->recipe.event), "cpu-clock");
	plan->attributes = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SECOND / sampling->frequency,
	};
	r = try_event(plan);
	return r < 0 ? explain_perf_failure(r, plan->recipe.event) : 0;
}

static int probe_stacks(const struct sampling *sampling, struct plan *plan)
{
	plan->program = "sample_stacks";
	plan->recipe.callers = 0;
	return probe_timer(sampling, plan);
}

static int (*const probes[SOURCE_COUNT])(const struct sampling *, struct plan *) = {
	[SOURCE_HARDWARE] = probe_hardware,
	[SOURCE_STACKS] = probe_stacks,
};

/* The order in which `auto` tries them. */
static const enum source preference[] = { SOURCE_HARDWARE, SOURCE_STACKS };

int source_probe(enum source source, const struct sampling *sampling, struct plan *plan)
{
	*plan = (struct plan){
		.recipe = { .frequency = sampling->frequency, .callers = sampling->callers },
	};
	fill_text(plan->recipe.source, sizeof(plan->recipe.source), source_names[source]);
	return probes[source](sampling, plan);
}

static int choose_best(const struct sampling *sampling, struct plan *plan)
{
	char reason[REASON_SIZE] = "";
	int r = -EOPNOTSUPP;

	for (size_t i = 0; i < LENGTH(preference); i++) {
		size_t used = strlen(reason);

		r = source_probe(preference[i], sampling, plan);
		if (r >= 0 || i + 1 == LENGTH(preference))
			break;
		snprintf(reason + used, sizeof(reason) - used, "%snot %s: %s", used ? "\n" : "",
			 source_names[preference[i]], error_text(r));
	}
	memcpy(plan->reason, reason, sizeof(reason));
	return r;
}

int source_choose(const struct sampling *sampling, struct plan *plan)
{
	long max_rate = read_integer(MAX_RATE_PATH, MAX_FREQUENCY);
	int r;

	r = check_bpf_privileges() ?: check_perf_privileges();
	if (r < 0)
		return r;
	if (sampling->frequency > (uint64_t)max_rate)
		return fail(-ERANGE,
			    "the frequency is above kernel.perf_event_max_sample_rate, %ld",
			    max_rate);
	if (sampling->source == SOURCE_AUTO)
		return choose_best(sampling, plan);

	r = source_probe(sampling->source, sampling, plan);
	if (r < 0)
		return fail(r, "the source %s does not work here: %s; try --source auto",
			    source_names[sampling->source], error_text(r));
	return 0;
}
