/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel's types for cgroups, and the way from one to its parent and its id. */
#pragma once

#include "bpf/common/kernel.h"
#include "sample.h"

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
	struct cgroup_subsys_state___path self; /* the first member in every kernel */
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

INLINE struct cgroup___path *parent_of(struct cgroup___path *cgroup)
{
	return (void *)BPF_CORE_READ(cgroup, self.parent);
}

INLINE __u64 id_of(struct cgroup___path *cgroup)
{
	return BPF_CORE_READ(cgroup, kn, id) |
	       (BPF_CORE_READ(cgroup, root, hierarchy_id) ? CGROUP_ID_VERSION_1 : 0);
}
