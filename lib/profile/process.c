/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/process.h"

#include "lib/profile/whole_traces.h"

/* A whole trace takes as much memory as this many other rows. */
#define ITEMS_A_TRACE 10

const char *const label_names[LABEL_COUNT] = {
	[LABEL_COMM] = "comm",           [LABEL_EXE] = "exe",
	[LABEL_CGROUP] = "cgroup",       [LABEL_UNIT] = "unit",
	[LABEL_CONTAINER] = "container", [LABEL_THREAD] = "thread",
};

const char *const register_names[REGISTER_COUNT] = {
	"sier", "mmcra", "mmcr0", "mmcr1", "mmcr2", "mmcr3", "sier2", "sier3",
	"pmc1", "pmc2",  "pmc3",  "pmc4",  "pmc5",  "pmc6",  "sdar",  "siar",
};

const char *const context_names[CONTEXT_COUNT] = {
	[CONTEXT_HYPERVISOR] = "hypervisor",
	[CONTEXT_KERNEL] = "kernel",
	[CONTEXT_USER] = "user",
	[CONTEXT_GUEST_KERNEL] = "guest_kernel",
	[CONTEXT_GUEST_USER] = "guest_user",
	[CONTEXT_GUEST] = "guest",
};

const char *const branch_type_names[BRANCH_TYPE_COUNT] = {
	[BRANCH_CONDITIONAL] = "conditional",
	[BRANCH_JUMP] = "jump",
	[BRANCH_INDIRECT_JUMP] = "indirect_jump",
	[BRANCH_CALL] = "call",
	[BRANCH_INDIRECT_CALL] = "indirect_call",
	[BRANCH_RETURN] = "return",
	[BRANCH_SYSCALL] = "syscall",
	[BRANCH_SYSRET] = "sysret",
	[BRANCH_CONDITIONAL_CALL] = "conditional_call",
	[BRANCH_CONDITIONAL_RETURN] = "conditional_return",
	[BRANCH_EXCEPTION_RETURN] = "exception_return",
	[BRANCH_INTERRUPT] = "interrupt",
	[BRANCH_SYSTEM_ERROR] = "system_error",
	[BRANCH_NO_TRANSACTION] = "no_transaction",
	[BRANCH_EXTENDED] = "other",
};

const char *const counter_names[COUNTER_COUNT] = {
	[COUNT_SAMPLES] = "samples",
	[COUNT_ENTRIES] = "entries",
	[COUNT_BRANCHES] = "branches",
	[DROP_EMPTY] = "empty",
	[DROP_WRONG_PATH] = "wrong_path",
	[DROP_PRIVILEGED] = "privileged",
	[DROP_DUPLICATE] = "duplicate",
	[DROP_TABLE_FULL] = "table_full",
	[COUNT_MISPREDICTED] = "mispredicted",
	[COUNT_PREDICTED] = "predicted",
	[COUNT_CYCLES] = "cycles",
	[COUNT_PERIOD] = "period",
	[COUNT_APPROXIMATE] = "approximate_samples",
	[COUNT_STACKS_LOST] = "stacks_lost",
	[COUNT_STACKS_CUT] = "stacks_cut",
	[COUNT_RANGES] = "ranges",
	[COUNT_RANGES_REJECTED] = "ranges_rejected",
	[COUNT_REGISTERS_LOST] = "registers_lost",
	[COUNT_CUT_NO_TABLE] = "stacks_cut_no_table",
	[COUNT_CUT_UNSUPPORTED] = "stacks_cut_unsupported",
	[COUNT_CUT_UNREADABLE] = "stacks_cut_unreadable",
	[COUNT_CUT_NO_CALLER] = "stacks_cut_no_caller",
	[COUNT_CUT_DEVICE] = "stacks_cut_device",
	[COUNT_CUT_TIME] = "stacks_cut_time",
	[COUNT_TRACES_LOST] = "whole_traces_lost",
	[COUNT_STOPS_LOST] = "trace_stops_lost",
};

const char *const counter_losses[COUNTER_COUNT] = {
	[COUNT_STACKS_LOST] = "stacks, for want of room",
	[COUNT_STACKS_CUT] = "outer parts of stacks that were too deep",
	[COUNT_CUT_NO_TABLE] = "outer parts of stacks in files that had no unwind table yet",
	[COUNT_CUT_UNSUPPORTED] = "outer parts of stacks with an unwind rule that is not supported",
	[COUNT_CUT_UNREADABLE] = "outer parts of stacks that were not in memory",
	[COUNT_CUT_NO_CALLER] = "outer parts of stacks with a frame that led to no caller",
	[COUNT_CUT_DEVICE] = "outer parts of stacks that lead into a device's memory",
	[COUNT_CUT_TIME] = "outer parts of stacks that took too long for an NMI",
	[COUNT_RANGES_REJECTED] = "ranges that ran backwards or were not within one known mapping",
	[COUNT_REGISTERS_LOST] = "values of PMU registers, for want of room",
	[COUNT_TRACES_LOST] = "traces that were counted but not kept whole, for want of room",
	[COUNT_STOPS_LOST] = "places where traces ended, for want of room",
};

struct process_id process_whole_id(const struct process *process)
{
	struct process_id id = process->key;

	id.label_set = 0;
	return id;
}

static uint32_t hash_whole(const struct process *process)
{
	struct process_id id = process_whole_id(process);
	struct digest digest = { 0 };

	digest_bytes(&digest, &id, sizeof(id));
	return digest.low % NO_ROW;
}

struct process process_new(void)
{
	struct process process = { .owner = { OWNER_UNKNOWN, OWNER_NONE },
				   .uid = OWNER_UNKNOWN,
				   .mappings = DICT_OF(struct mapping),
				   .places = DICT_OF(struct place),
				   .chains = DICT_OF(struct chain),
				   .trace_edges = DICT_OF(struct trace_edge),
				   .traces = LIST_OF(struct whole_trace) };

	for (size_t kind = 0; kind < PROFILE_RECORD_KINDS; kind++) {
		struct dict *records = &process.records[kind];

		records->key_size = record_layouts[kind].key_count * sizeof(uint32_t);
		records->row_size =
			records->key_size + record_layouts[kind].value_count * sizeof(uint64_t);
	}
	return process;
}

struct process *processes_put(struct dict *processes, const struct process_id *id)
{
	struct process *process = dict_put(processes, id);

	if (process->places.row_size)
		return process;

	*process = process_new();
	process->key = *id;
	process->whole_hash = hash_whole(process);
	return process;
}

void owners_add(struct dict *owners, const struct process *process)
{
	struct process_id id = process_whole_id(process);
	struct whole_process *whole = dict_get(owners, &id);

	if (whole)
		owner_merge(&whole->owner, process->owner);
	else
		((struct whole_process *)dict_put(owners, &id))->owner = process->owner;
}

struct owner owners_find(const struct dict *owners, const struct process *process)
{
	struct process_id id = process_whole_id(process);
	const struct whole_process *whole = dict_get(owners, &id);
	struct owner owner = process->owner;

	if (whole)
		owner_merge(&owner, whole->owner);
	return owner;
}

uint32_t processes_count(const struct dict *processes)
{
	AUTO_DICT struct dict owners = DICT_OF(struct whole_process);

	FOR_EACH(const struct process, process, processes)
		owners_add(&owners, process);
	return owners.count;
}

void process_clear(struct process *process)
{
	for (size_t i = 0; i < LABEL_COUNT; i++)
		free_pointer(&process->labels[i]);
	dict_clear(&process->mappings);
	dict_clear(&process->places);
	dict_clear(&process->chains);
	dict_clear(&process->trace_edges);
	dict_clear(&process->traces);
	for (size_t kind = 0; kind < PROFILE_RECORD_KINDS; kind++)
		dict_clear(&process->records[kind]);
}

void owner_merge(struct owner *into, struct owner seen)
{
	if (into->uid == OWNER_UNKNOWN)
		*into = seen;
	else if (seen.uid != OWNER_UNKNOWN && (seen.uid != into->uid || seen.gid != into->gid))
		*into = (struct owner){ OWNER_NONE, OWNER_NONE };
}

void process_describe(struct process *process, const struct process *seen)
{
	/* Labels seen only in an exec may be the next program's, so they replace no others. */
	bool settled = seen->owner.uid != OWNER_UNKNOWN;

	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (seen->labels[i] && (settled || !process->labels[i]))
			replace_text(&process->labels[i], seen->labels[i]);
	owner_merge(&process->owner, seen->owner);
	process->uid = seen->uid;
}

size_t process_items(const struct process *process)
{
	size_t items = (size_t)process->mappings.count + process->places.count +
		       process->chains.count + process->trace_edges.count +
		       (size_t)ITEMS_A_TRACE * process->traces.count;

	for (size_t kind = 0; kind < PROFILE_RECORD_KINDS; kind++)
		items += process->records[kind].count;
	return items;
}

void counters_add(struct counters *into, const struct counters *counters)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		into->count[i] += counters->count[i];
}

/* Sampling at a lower rate makes each period longer, so the sum of the periods is not scaled. */
struct counters counters_scaled(struct counters counters, uint64_t weight)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		counters.count[i] *= i == COUNT_PERIOD ? 1 : weight;
	return counters;
}

uint64_t counters_mean_period(const struct counters *counters)
{
	return counters->count[COUNT_PERIOD] / max(counters->count[COUNT_SAMPLES], 1);
}
