/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/probe.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "lib/kernel/kernel_features.h"

struct extent {
	const char *name;
	uint64_t start, end;
	unsigned int matches;
};

static void find_start(uint64_t address, const char *name, void *context)
{
	struct extent *extent = context;

	if (streq(name, extent->name)) {
		extent->start = address;
		extent->matches++;
	}
}

static void find_end(uint64_t address, const char *name, void *context)
{
	struct extent *extent = context;

	(void)name;
	if (address > extent->start)
		extent->end = min(extent->end, address);
}

static int plan_kprobe(const char *name, struct condition returns, struct probe_settings *probe)
{
	struct extent extent = { .name = name, .end = UINT64_MAX };
	struct result_type result;

	kernel_visit_functions(find_start, &extent);
	if (extent.matches != 1)
		return fail(-EINVAL, "the kernel has %s function called %s; see /proc/kallsyms",
			    extent.matches ? "more than one" : "no", name);
	if (!extent.start)
		return fail(-EPERM,
			    "a kprobe needs its function's address, which takes CAP_SYSLOG and "
			    "kernel.kptr_restrict below 2");

	probe->kind = returns.relations ? PROBE_RETURN : PROBE_FUNCTION;
	probe->start = extent.start;
	if (!returns.relations)
		return 0;

	result = kernel_result_type(name);
	if (!result.size)
		return fail(-EINVAL, "%s returns nothing, so --returns cannot apply", name);
	kernel_visit_functions(find_end, &extent);
	probe->end = extent.end;
	probe->value = returns.value;
	probe->relations = returns.relations;
	probe->value_shift = 64 - 8 * min(result.size, sizeof(uint64_t));
	probe->value_is_signed = result.is_signed;
	return 0;
}

int probe_plan(const struct sampling *sampling, struct plan *plan)
{
	const char *function = startswith(sampling->at, "kprobe:");
	const char *tracepoint = startswith(sampling->at, "tracepoint:");
	const char *user = startswith(sampling->at, "uprobe:");
	AUTO_FREE char *condition = condition_text(sampling->returns);
	AUTO_FREE char *name =
		xasprintf("%s%s%s", sampling->at, *condition ? " returning " : "", condition);

	fill_text(plan->sampling_config.event, sizeof(plan->sampling_config.event), name);
	plan->bpf.program = tracepoint ? "snapshot_tracepoint" : "snapshot_probe";
	plan->bpf.probe.rate = sampling->frequency;
	plan->bpf.probe.kind = tracepoint ? PROBE_TRACEPOINT : PROBE_USER;

	if (function && *function)
		return plan_kprobe(function, sampling->returns, &plan->bpf.probe);
	if ((tracepoint && *tracepoint) || (user && strchr(user, ':') && strrchr(user, ':')[1]))
		return 0;
	return fail(-EINVAL, "'%s' is none of kprobe:NAME, tracepoint:NAME and uprobe:PATH:SYMBOL",
		    sampling->at);
}

static void add_gate(uint64_t address, const char *name, void *context)
{
	const uint8_t present = 1;

	if (startswith(name, "__bpf_trace_") || startswith(name, "__traceiter_") ||
	    startswith(name, "__SCT__tp_func_"))
		bpf_map_update_elem(*(const int *)context, &address, &present, BPF_ANY);
}

/* The name may be given as sched:sched_switch or as sched_switch. */
static struct bpf_link *attach_tracepoint(const char *name, const struct programs *programs)
{
	int gates = programs_map_fd(programs, "snapshot_gates");
	size_t category = strcspn(name, ":/");

	kernel_visit_functions(add_gate, &gates);
	return bpf_program__attach_raw_tracepoint(programs_entry(programs),
						  name[category] ? name + category + 1 : name);
}

static struct bpf_link *attach_uprobe(const char *place, const struct programs *programs)
{
	const char *colon = strrchr(place, ':');
	AUTO_FREE char *path = must(strndup(place, colon - place));
	struct bpf_uprobe_opts options = { .sz = sizeof(options), .func_name = colon + 1 };

	return bpf_program__attach_uprobe_opts(programs_entry(programs), -1, path, 0, &options);
}

int probe_attach(const struct sampling *sampling, const struct programs *programs,
		 struct bpf_link **result)
{
	const char *name = strchr(sampling->at, ':') + 1;
	struct bpf_link *link;

	if (startswith(sampling->at, "kprobe:"))
		link = bpf_program__attach_kprobe(programs_entry(programs),
						  sampling->returns.relations, name);
	else if (startswith(sampling->at, "tracepoint:"))
		link = attach_tracepoint(name, programs);
	else
		link = attach_uprobe(name, programs);

	if (!link && errno == ENOENT)
		return fail(
			-ENOENT,
			"cannot attach to %s: it does not exist, or the kernel has no such probes",
			sampling->at);
	if (!link)
		return fail_errno("cannot attach to %s", sampling->at);
	*result = link;
	return 0;
}
