/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Matches a task's cgroup against the excluded paths and units, by name, so that one is excluded
 * from its first instruction. Cgroups cannot be renamed, so each is judged once.
 */
#include "bpf/scope/task.h"
#include "name_hash.h"

#define NAME_LIMIT 256
#define VERDICTS 1024

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node___named {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state___named {
	struct cgroup_subsys_state___named *parent;
};

struct cgroup___named {
	struct cgroup_subsys_state___named self; /* the first member in every kernel */
	struct kernfs_node___named *kn;
};

struct css_set___named {
	struct cgroup___named *dfl_cgrp;
};

struct task_struct___named {
	struct css_set___named *cgroups;
};

#pragma clang attribute pop

struct exclusions exclusions = {};

/* A cached verdict is a cgroup's id times two, plus 1 if it is excluded. One word needs no lock. */
__u64 cgroup_verdicts[VERDICTS] = {};

/*
 * The hash is behind a pointer, where the verifier assumes nothing about it. Linux 6.1 checks a
 * loop's body once, with the values of its first turn, and removes the branches that those rule
 * out.
 */
struct spelling {
	const char *name;
	struct name_hash *hash;
};

static long add_letter(__u32 index, struct spelling *spelling)
{
	char letter = 0;

	bpf_probe_read_kernel(&letter, sizeof(letter), spelling->name + index);
	if (!letter)
		return LOOP_STOP;
	name_hash_add(spelling->hash, letter);
	return LOOP_NEXT;
}

/* Hashes a cgroup's name. Returns false for the root, which has none. */
GLOBAL int hash_cgroup_name(__u64 address, struct name_hash *hash)
{
	struct kernfs_node___named *node = BPF_CORE_READ((struct cgroup___named *)address, kn);
	struct spelling spelling = { BPF_CORE_READ(node, name), hash };

	if (!hash || !spelling.name || BPF_CORE_READ(node, id) == exclusions.root)
		return false;
	*hash = (struct name_hash){ 0 };
	bpf_loop(NAME_LIMIT, add_letter, &spelling, 0);
	return true;
}

GLOBAL int is_excluded_key(__u64 key)
{
	for (int i = 0; i < EXCLUSION_MAX_KEYS && exclusions.keys[i]; i++)
		if (exclusions.keys[i] == key)
			return true;
	return false;
}

/* A walk from a cgroup toward the root, which builds up or takes apart the key of its path. */
struct climb {
	__u64 cgroup;
	struct name_hash name;
	__u64 path;
	__u64 weight;
	__u64 excluded;
};

INLINE bool climb_on(struct climb *climb)
{
	struct cgroup___named *cgroup = (void *)climb->cgroup;

	if (!hash_cgroup_name(climb->cgroup, &climb->name))
		return false;
	climb->cgroup = (__u64)BPF_CORE_READ(cgroup, self.parent);
	return true;
}

static long add_level(__u32 index, struct climb *climb)
{
	(void)index;
	if (!climb_on(climb))
		return LOOP_STOP;
	climb->path += climb->name.whole * climb->weight;
	climb->weight *= PATH_FACTOR;
	return LOOP_NEXT;
}

static long judge_level(__u32 index, struct climb *climb)
{
	(void)index;
	if (!climb_on(climb))
		return LOOP_STOP;
	climb->excluded |= is_excluded_key(climb->path) |
			   is_excluded_key(UNIT_KEY(climb->name.whole)) |
			   is_excluded_key(UNIT_KEY(climb->name.template));
	climb->path = (climb->path - climb->name.whole) * PATH_FACTOR_INVERSE;
	return LOOP_NEXT;
}

/* Decides whether a cgroup is excluded: one climb hashes its path, a second tests each prefix. */
GLOBAL int judge_cgroup(__u64 cgroup)
{
	struct climb climb = { .cgroup = cgroup, .weight = 1 };

	if (bpf_loop(EXCLUSION_MAX_DEPTH + 1, add_level, &climb, 0) > EXCLUSION_MAX_DEPTH)
		return true;
	climb.cgroup = cgroup;
	bpf_loop(EXCLUSION_MAX_DEPTH, judge_level, &climb, 0);
	return climb.excluded != 0;
}

GLOBAL int task_is_excluded(void)
{
	struct task_struct___named *task = (void *)bpf_get_current_task();
	struct cgroup___named *cgroup;
	__u64 id, verdict;

	if (BOUNDED(exclusions.cpus, bpf_get_smp_processor_id()))
		return true;
	if (!exclusions.keys[0])
		return false;

	cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	id = BPF_CORE_READ(cgroup, kn, id);
	verdict = BOUNDED(cgroup_verdicts, id);
	if (verdict >> 1 != id) {
		verdict = id << 1 | (judge_cgroup((__u64)cgroup) != 0);
		BOUNDED(cgroup_verdicts, id) = verdict;
	}
	return (int)(verdict & 1);
}
