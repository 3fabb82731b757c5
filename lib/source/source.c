/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/source.h"

#include "lib/base/files.h"
#include "lib/kernel/privileges.h"
#include "lib/kernel/user_reads.h"

static const struct {
	int (*plan)(const struct sampling *sampling, struct plan *plan);
	const char *instead; /* what to try where the source does not work */
} sources[SOURCE_COUNT] = {
	[SOURCE_HARDWARE] = { plan_hardware,
			      "--source lookahead, which needs no hardware on x86-64" },
	[SOURCE_CALL_STACK] = { plan_call_stacks, "--source stacks, which needs no hardware" },
	[SOURCE_LOOKAHEAD] = { plan_lookahead, "--source stacks" },
	[SOURCE_STACKS] = { plan_stacks, NULL },
	[SOURCE_SNAPSHOT] = { plan_snapshots,
			      "--callers all without --at, which shows the paths to hot code" },
};

/* The order in which `auto` tries the sources. */
static const enum source preference[] = { SOURCE_HARDWARE, SOURCE_LOOKAHEAD, SOURCE_STACKS };

int source_probe(enum source source, const struct sampling *sampling, enum scope scope,
		 struct plan *plan)
{
	memset(plan, 0, sizeof(*plan));
	plan->hardware = branch_hardware_of_machine();
	pmus_scan(&plan->pmus, PMU_DIRECTORY);
	plan->bpf = (struct program_settings){
		.memory = sampling->memory,
		.unwind_memory = sampling->unwind_memory,
		.kernel_start = KERNEL_START_64,
		.callers = source == SOURCE_STACKS ? 0 : sampling->callers,
		.scope = scope,
		.unwinds = HAS_UNWINDER,
		.reads_can_deadlock = HAS_UNWINDER && !kernel_has_safe_user_reads(),
	};
	plan->sampling_config.callers = plan->bpf.callers;
	fill_text(plan->sampling_config.source, sizeof(plan->sampling_config.source),
		  source_names[source]);
	return sources[source].plan(sampling, plan);
}

static int choose_best(const struct sampling *sampling, enum scope scope, struct plan *plan)
{
	char reason[REASON_SIZE] = "";
	int r = -EOPNOTSUPP;

	for (size_t i = 0; i < LENGTH(preference); i++) {
		size_t used = strlen(reason);

		r = source_probe(preference[i], sampling, scope, plan);
		if (r >= 0 || i + 1 == LENGTH(preference))
			break;
		snprintf(reason + used, sizeof(reason) - used, "%snot %s: %s", used ? "\n" : "",
			 source_names[preference[i]], error_text(r));
	}
	memcpy(plan->reason, reason, sizeof(reason));
	return r;
}

size_t sources_better_than(const char *name)
{
	size_t count = 0;

	while (count < LENGTH(preference) && !streq(name, source_names[preference[count]]))
		count++;
	return count;
}

int source_choose(const struct sampling *sampling, enum scope scope, struct plan *plan)
{
	long max_rate = read_integer(MAX_RATE_PATH, MAX_FREQUENCY);
	enum source source = sampling_source(sampling);
	int r;

	r = sampling_check(sampling);
	if (r < 0)
		return r;
	r = check_bpf_privileges();
	if (r < 0)
		return r;
	r = check_perf_privileges();
	if (r < 0)
		return r;
	if (!sampling->period && source != SOURCE_SNAPSHOT &&
	    sampling->frequency > (uint64_t)max_rate)
		return fail(-ERANGE,
			    "the frequency is above kernel.perf_event_max_sample_rate, %ld",
			    max_rate);
	if (source == SOURCE_AUTO)
		return choose_best(sampling, scope, plan);

	/* Suggest another source only for -EOPNOTSUPP: other failures give their own advice. */
	r = source_probe(source, sampling, scope, plan);
	if (r == -EOPNOTSUPP && sources[source].instead)
		return fail(r, "the source %s does not work here: %s; try %s", source_names[source],
			    error_text(r), sources[source].instead);
	return r;
}
