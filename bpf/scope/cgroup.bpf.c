/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says which cgroup a live sample belongs to. */
#include "bpf/common/cgroups.h"
#include "bpf/scope/task.h"

#define MAX_HIERARCHIES 32

/* A search through a task's cgroups, of which it has one in each hierarchy. */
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
INLINE struct cgroup___path *version_1_cgroup(struct task_struct___path *task)
{
	struct css_set___path *set = BPF_CORE_READ(task, group_leader, cgroups);
	struct list_head___path *head =
		(void *)set + bpf_core_field_offset(struct css_set___path, cgrp_links);
	struct search search = { .head = head, .link = head };

	bpf_loop(MAX_HIERARCHIES, try_hierarchy, &search, 0);
	return search.found;
}

/*
 * Threads may lie in threaded cgroups of their own, but their process belongs to the domain above
 * those. Where systemd uses version 1, processes stay in the root of version 2.
 */
GLOBAL int cgroup_identify(struct sample *sample)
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
