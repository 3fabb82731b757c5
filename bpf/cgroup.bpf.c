/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A cgroup may be removed long before its samples are drained, so its name is copied into the table
 * with its first sample. Each directory of a path is one record, which names its parent.
 */
#include "cgroup.h"

#include "records.h"

#define MAX_HIERARCHIES 32

/* No deeper path fits into PATH_MAX. */
#define MAX_DEPTH 2048

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___path {
	struct list_head___path *next;
};

struct kernfs_node___path {
	const char *name;
	__u64 id;
};

struct cgroup_root___path {
	int hierarchy_id; /* 0 for version 2 */
	char name[64];
};

struct cgroup_subsys_state___path {
	struct cgroup_subsys_state___path *parent;
};

struct cgroup___path {
	struct cgroup_subsys_state___path self; /* its first member, in every kernel */
	struct kernfs_node___path *kn;
	struct cgroup_root___path *root;
	struct cgroup___path *dom_cgrp;
};

struct cgrp_cset_link___path {
	struct cgroup___path *cgrp;
	struct list_head___path cgrp_link;
};

struct css_set___path {
	struct cgroup___path *dfl_cgrp;
	struct list_head___path cgrp_links;
};

struct task_struct___path {
	struct task_struct___path *group_leader;
	struct css_set___path *cgroups;
};

#pragma clang attribute pop

static __always_inline struct cgroup___path *parent_of(struct cgroup___path *cgroup)
{
	return (void *)BPF_CORE_READ(cgroup, self.parent);
}

static __always_inline __u64 id_of(struct cgroup___path *cgroup)
{
	return BPF_CORE_READ(cgroup, kn, id) |
	       (BPF_CORE_READ(cgroup, root, hierarchy_id) ? CGROUP_ID_VERSION_1 : 0);
}

/* Through a task's cgroups, of which it has one in each hierarchy. */
struct search {
	struct list_head___path *head;
	struct list_head___path *link;
	struct cgroup___path *found;
};

static long try_hierarchy(__u32 index, struct search *search)
{
	static const union {
		char text[sizeof(__u64)];
		__u64 word;
	} systemd = { "systemd" };
	struct list_head___path *previous = search->link;
	struct cgrp_cset_link___path *link;
	struct cgroup_root___path *root;
	struct cgroup___path *cgroup;
	__u64 name = 0;

	(void)index;
	search->link = BPF_CORE_READ(previous, next);
	if (search->link == search->head)
		return LOOP_STOP;

	link = (void *)search->link -
	       bpf_core_field_offset(struct cgrp_cset_link___path, cgrp_link);
	cgroup = BPF_CORE_READ(link, cgrp);
	root = BPF_CORE_READ(cgroup, root);
	bpf_core_read(&name, sizeof(name), &root->name);
	if (name != systemd.word)
		return LOOP_NEXT;

	search->found = cgroup;
	return LOOP_STOP;
}

/* The process's cgroup in the version 1 hierarchy "name=systemd", or NULL. */
static __always_inline struct cgroup___path *version_1_cgroup(struct task_struct___path *task)
{
	struct css_set___path *set = BPF_CORE_READ(task, group_leader, cgroups);
	struct list_head___path *head =
		(void *)set + bpf_core_field_offset(struct css_set___path, cgrp_links);
	struct search search = { head, head, NULL };

	bpf_loop(MAX_HIERARCHIES, try_hierarchy, &search, 0);
	return search.found;
}

/*
 * Threads may lie in threaded cgroups of their own, but their process belongs to the domain above
 * those. Where systemd uses version 1, processes stay in the root of version 2.
 */
__noinline int cgroup_identify(struct sample *sample)
{
	struct task_struct___path *task = (void *)bpf_get_current_task();
	struct cgroup___path *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, dom_cgrp);

	if (!sample)
		return 0;

	if (!parent_of(cgroup))
		cgroup = version_1_cgroup(task) ?: cgroup;
	sample->cgroup_address = (__u64)cgroup;
	sample->process.cgroup_id = id_of(cgroup);
	return 0;
}

/* Gives true if it added a record, so that the parent may need one too. */
__noinline int record_cgroup(struct tally *tally, __u64 address, __u64 id)
{
	struct cgroup___path *cgroup = (void *)address, *parent;
	void *table = tally ? table_of(tally) : NULL;
	struct cgroup_record *record;
	__u32 offset;
	__u64 hash;

	if (!table)
		return false;

	hash = hash_add(hash_start(tally, RECORD_CGROUP), id);
	if (record_find(table, tally, hash))
		return false;

	offset = record_append(tally, hash, RECORD_CGROUP, sizeof(*record));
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
	struct tally *tally;
	struct cgroup___path *cgroup;
};

static long record_parent(__u32 index, struct ascent *ascent)
{
	struct cgroup___path *parent = parent_of(ascent->cgroup);

	(void)index;
	if (!parent || !record_cgroup(ascent->tally, (__u64)parent, id_of(parent)))
		return LOOP_STOP;
	ascent->cgroup = parent;
	return LOOP_NEXT;
}

__noinline int cgroup_record_path(struct sample *sample, struct tally *tally)
{
	struct ascent ascent = { tally, NULL };

	if (!sample || !sample->process.cgroup_id)
		return 0;

	ascent.cgroup = (void *)sample->cgroup_address;
	if (record_cgroup(tally, sample->cgroup_address, sample->process.cgroup_id))
		bpf_loop(MAX_DEPTH, record_parent, &ascent, 0);
	return 0;
}
