/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A cgroup may be removed long before its samples are drained, so its name is copied into the table
 * with its first sample. Each directory of a path is one record, which names its parent.
 */
#include "bpf/aggregate/cgroup_paths.h"
#include "bpf/aggregate/records.h"
#include "bpf/common/cgroups.h"

/* No deeper path fits into PATH_MAX. */
#define MAX_DEPTH 2048

/* Returns true if it added a record for the cgroup, whose parent may then need one too. */
GLOBAL int record_cgroup(struct sample_state *state, __u64 address, __u64 id)
{
	struct cgroup___path *cgroup = (void *)address, *parent;
	void *table = state ? table_of(state) : NULL;
	struct cgroup_record *record;
	__u32 offset;
	__u64 hash;

	if (!table)
		return false;

	hash = hash_add(hash_start(state, RECORD_CGROUP), id);
	if (record_find(table, state, hash))
		return false;

	offset = record_append(state, hash, RECORD_CGROUP, sizeof(*record));
	record = TABLE_AT(table, offset, struct cgroup_record);
	if (!offset || !record)
		return false;

	parent = parent_of(cgroup);
	record->id = id;
	record->parent = parent ? id_of(parent) : 0;
	bpf_probe_read_kernel_str(record->name, sizeof(record->name),
				  BPF_CORE_READ(cgroup, kn, name));
	return true;
}

struct ascent {
	struct sample_state *state;
	struct cgroup___path *cgroup;
};

static long record_parent(__u32 index, struct ascent *ascent)
{
	struct cgroup___path *parent = parent_of(ascent->cgroup);

	(void)index;
	if (!parent || !record_cgroup(ascent->state, (__u64)parent, id_of(parent)))
		return LOOP_STOP;
	ascent->cgroup = parent;
	return LOOP_NEXT;
}

GLOBAL int cgroup_record_path(struct sample *sample, struct sample_state *state)
{
	struct ascent ascent = { .state = state };

	if (!sample || !sample->process.cgroup_id)
		return 0;

	ascent.cgroup = (void *)sample->cgroup_address;
	if (record_cgroup(state, sample->cgroup_address, sample->process.cgroup_id))
		bpf_loop(MAX_DEPTH, record_parent, &ascent, 0);
	return 0;
}
