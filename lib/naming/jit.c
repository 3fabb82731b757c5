/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/jit.h"

/* A JIT's code has no inode, so the identity of its process stands in for one. */
static uint32_t add_binary(struct profile *profile, const struct process *process)
{
	const struct process_id *id = &process->key;
	struct mapping_process mapper = {
		.pid = id->pid, .since = monotonic_now(), .uid = process->uid, .gid = OWNER_NONE
	};
	struct binary identity = {
		.path = (char *)JIT_PATH,
		.origin = { .device = id->exec_id,
			    .inode = id->pid,
			    .generation = id->start_time,
			    .earliest = mapper,
			    .latest = mapper },
	};

	return binaries_add(&profile->binaries, &identity);
}

static void attach(struct profile *profile, struct process *process)
{
	uint32_t binary = NO_ROW;

	FOR_EACH(const struct place, place, &process->places) {
		struct mapping_key *mapping;

		if (place->key.context != CONTEXT_USER || place->key.mapping == NO_ROW)
			continue;
		mapping = dict_row(&process->mappings, place->key.mapping);
		if (mapping->binary != NO_ROW)
			continue;
		if (binary == NO_ROW)
			binary = add_binary(profile, process);
		mapping->binary = binary;
		mapping->offset = mapping->start;
	}
	if (binary != NO_ROW)
		dict_reindex(&process->mappings);
}

void jit_attach(struct profile *profile)
{
	FOR_EACH(struct process, process, &profile->processes)
		attach(profile, process);
}

static void detach_unread(const struct profile *profile, struct process *process)
{
	bool changed = false;

	FOR_EACH(struct mapping_key, mapping, &process->mappings) {
		const struct binary *binary =
			mapping->binary == NO_ROW ? NULL
						  : dict_row(&profile->binaries, mapping->binary);

		if (!binary || binary->fingerprint ||
		    !(streq(binary->path, JIT_PATH) || binary->origin.copied))
			continue;
		mapping->binary = NO_ROW;
		mapping->offset = 0;
		changed = true;
	}
	if (changed)
		dict_reindex(&process->mappings);
}

void jit_detach_unread(struct profile *profile)
{
	FOR_EACH(struct process, process, &profile->processes)
		detach_unread(profile, process);
}
