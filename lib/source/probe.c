/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/probe.h"

#include <bpf/bpf.h>

#include "lib/base/log.h"
#include "lib/kernel/kernel_features.h"
#include "lib/kernel/privileges.h"
#include "lib/symbols/kallsyms.h"

struct address_search {
	struct probe_settings *probe;
	const char *function; /* NULL unless a kernel function is probed */
	unsigned int matches;
	bool visible;
};

struct function_list {
	struct listed_function {
		uint64_t start;
		bool is_probe_code;
	} * items;
	size_t count;
};

static bool note_address(const struct kallsyms_line *line, void *context)
{
	struct address_search *search = context;
	struct probe_settings *probe = search->probe;

	search->visible |= line->address != 0;
	if (kallsyms_is_code(line) && streq(line->name, search->function)) {
		probe->start = line->address;
		search->matches++;
	}

	if (line->module)
		return true;
	if (streq(line->name, "cpu_hw_events"))
		probe->driver_state = line->address;
	else if (streq(line->name, "__per_cpu_offset"))
		probe->cpu_offsets = line->address;
	else if (streq(line->name, "arch_rethook_trampoline"))
		probe->return_hook = line->address;
	/* Where the kernel has both of these, tracing programs use the first. */
	else if (streq(line->name, "__bpf_prog_enter_recur") ||
		 (streq(line->name, "__bpf_prog_enter") && !probe->trampoline_gate))
		probe->trampoline_gate = line->address;
	return true;
}

static int find_addresses(const char *function, struct probe_settings *probe)
{
	struct address_search search = { .probe = probe, .function = function };

	kallsyms_visit(KALLSYMS_PATH, note_address, &search);
	if (function && search.matches != 1)
		return fail(-EINVAL, "the kernel has %s function called %s; see /proc/kallsyms",
			    search.matches ? "more than one" : "no", function);
	if (!search.visible)
		return fail(-EPERM, "snapshots need the kernel's addresses, which takes CAP_SYSLOG "
				    "and kernel.kptr_restrict below 2");
	if (!probe->driver_state || !probe->cpu_offsets)
		return fail(-EOPNOTSUPP,
			    "it needs a kernel built with CONFIG_KALLSYMS_ALL, to tell "
			    "a snapshot's entries from leftovers");
	return 0;
}

/* Every condition becomes one range of values. That of "!=" wraps around. */
static int plan_condition(const char *function, struct condition returns,
			  struct probe_settings *probe)
{
	struct result_type result = kernel_result_type(function);
	bool less = returns.relations & RELATION_LESS, equal = returns.relations & RELATION_EQUAL;
	bool greater = returns.relations & RELATION_GREATER;
	uint64_t value = returns.value, lowest = value, highest = value;

	if (!result.size)
		return fail(-EINVAL, "%s returns nothing, so --returns cannot apply", function);

	if (greater && !equal)
		lowest = value + 1;
	else if (less)
		lowest = INT64_MIN;
	if (less && !equal)
		highest = value - 1;
	else if (greater)
		highest = INT64_MAX;
	if (!equal && highest - lowest == UINT64_MAX)
		return fail(-EINVAL, "no value meets the condition of --returns");

	probe->lowest_result = lowest;
	probe->result_span = highest - lowest;
	probe->result_mask = UINT64_MAX >> (64 - 8 * min(result.size, sizeof(uint64_t)));
	probe->result_sign = result.is_signed ? probe->result_mask / 2 + 1 : 0;
	return 0;
}

static int plan_function(const char *function, struct condition returns, struct plan *plan)
{
	int r;

	plan->bpf.program = "snapshot_trampoline";
	plan->bpf.traced_function = function;
	plan->bpf.probe.kind = returns.relations ? PROBE_RETURN : PROBE_FUNCTION;
	r = find_addresses(function, &plan->bpf.probe);
	if (r < 0)
		return r;
	return returns.relations ? plan_condition(function, returns, &plan->bpf.probe) : 0;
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
	plan->bpf.probe.rate = sampling->frequency;
	if (function && *function)
		return plan_function(function, sampling->returns, plan);

	if (!(tracepoint && *tracepoint) && !(user && strchr(user, ':') && strrchr(user, ':')[1]))
		return fail(-EINVAL,
			    "'%s' is none of kprobe:NAME, tracepoint:NAME and uprobe:PATH:SYMBOL",
			    sampling->at);
	plan->bpf.program = tracepoint ? "snapshot_tracepoint" : "snapshot_probe";
	plan->bpf.probe.kind = tracepoint ? PROBE_TRACEPOINT : PROBE_USER;
	return find_addresses(NULL, &plan->bpf.probe);
}

bool probe_fall_back(struct plan *plan)
{
	if (!plan->bpf.traced_function)
		return false;

	plan->bpf.traced_function = NULL;
	plan->bpf.program = "snapshot_probe";
	plan->warning =
		"fentry and fexit do not attach to this function, so it gets a kprobe, whose "
		"own branches leave less of the record for the path";
	return true;
}

static bool list_function(const struct kallsyms_line *line, void *context)
{
	struct function_list *list = context;

	if (kallsyms_is_code(line))
		*APPEND(list->items, list->count) = (struct listed_function){
			line->address,
			startswith(line->name, "__bpf_trace_") ||
				startswith(line->name, "__traceiter_") ||
				startswith(line->name, "bpf_trace_run") ||
				startswith(line->name, "__bpf_prog_exit"),
		};
	return true;
}

/* Orders functions by address. Among aliases, probe code comes last, so that it is not empty. */
static int function_order(const void *left, const void *right)
{
	const struct listed_function *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->is_probe_code - b->is_probe_code;
}

/* Tells the programs where the kernel's own code for probes lies. */
static int publish_probe_code(const struct programs *programs)
{
	AUTO_FREE struct probe_function *values = allocate(PROBE_MAX_FUNCTIONS, sizeof(*values));
	AUTO_FREE uint32_t *keys = allocate(PROBE_MAX_FUNCTIONS, sizeof(*keys));
	struct function_list list = { 0 };
	uint32_t count = 0;

	kallsyms_visit(KALLSYMS_PATH, list_function, &list);
	sort_array(list.items, list.count, sizeof(*list.items), function_order);
	for (size_t i = 0; i + 1 < list.count && count < PROBE_MAX_FUNCTIONS; i++) {
		const struct listed_function *function = &list.items[i];

		if (!function->is_probe_code)
			continue;
		keys[count] = count;
		values[count++] = (struct probe_function){ function->start,
							   function[1].start - function->start };
	}
	free(list.items);

	if (bpf_map_update_batch(programs_map_fd(programs, "probe_functions"), keys, values, &count,
				 NULL) < 0)
		return fail_errno("cannot list the kernel's probe code for BPF");
	return 0;
}

static struct bpf_link *attach_uprobe(const struct bpf_program *program, const char *place)
{
	const char *colon = strrchr(place, ':');
	AUTO_FREE char *path = must(strndup(place, colon - place));
	struct bpf_uprobe_opts options = { .sz = sizeof(options), .func_name = colon + 1 };

	return bpf_program__attach_uprobe_opts(program, -1, path, 0, &options);
}

static struct bpf_link *attach(const struct bpf_program *program, const char *name,
			       const struct program_settings *settings)
{
	size_t category = strcspn(name, ":/");

	if (settings->traced_function)
		return bpf_program__attach_trace(program);
	if (settings->probe.kind == PROBE_USER)
		return attach_uprobe(program, name);
	/* A tracepoint may be given as sched:sched_switch or as sched_switch. */
	if (settings->probe.kind == PROBE_TRACEPOINT)
		return bpf_program__attach_raw_tracepoint(
			program, name[category] ? name + category + 1 : name);
	return bpf_program__attach_kprobe(program, settings->probe.kind == PROBE_RETURN, name);
}

int probe_attach(const struct sampling *sampling, const struct plan *plan,
		 const struct programs *programs, struct bpf_link **result)
{
	bool in_user_space = plan->bpf.probe.kind == PROBE_USER;
	struct bpf_link *link;
	int r;

	r = in_user_space ? 0 : publish_probe_code(programs);
	if (r < 0)
		return r;

	link = attach(programs_entry(programs), strchr(sampling->at, ':') + 1, &plan->bpf);
	r = link ? 0 : -errno;
	if (r == -ENOENT)
		return fail(
			r,
			"cannot attach to %s: it does not exist, or the kernel has no such probes",
			sampling->at);
	if (r == -EACCES && in_user_space && !has_capability(CAP_SYS_ADMIN))
		return fail(r,
			    "cannot attach to %s: a uprobe needs CAP_SYS_ADMIN, and CAP_PERFMON is "
			    "not enough; run as root, or give the service that capability",
			    sampling->at);
	if (r < 0)
		return fail(r, "cannot attach to %s: %s", sampling->at, strerror(-r));
	*result = link;
	return 0;
}

void probe_warn_if_empty(const struct sampling *sampling, const struct counters *totals)
{
	const char *at = sampling->at;

	if (!*at)
		return;
	if (!totals->count[COUNT_SAMPLES])
		log_warning("no snapshot was taken: no profiled process reached %s%s", at,
			    sampling->returns.relations ? " and got such a result" : "");
	else if (!totals->count[COUNT_BRANCHES])
		log_warning(
			"the snapshots at %s have stacks but no branches: the probe's own "
			"branches filled the record, or the hardware was not recording for brprof",
			at);
}
