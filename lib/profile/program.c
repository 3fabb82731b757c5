/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/program.h"

#include "lib/profile/threads.h"

struct process program_of(const struct process *process)
{
	struct process sum = { .key = process->key, .owner = process->owner, .uid = process->uid };
	struct digest digest = { 0 };

	memcpy(sum.labels, process->labels, sizeof(sum.labels));
	if (process_is_sum(process))
		return sum;

	sum.labels[LABEL_CGROUP] = sum.labels[LABEL_THREAD] = NULL;
	for (size_t i = 0; i < LABEL_COUNT; i++)
		digest_text(&digest, sum.labels[i]);
	digest_bytes(&digest, &sum.owner, sizeof(sum.owner));
	digest_bytes(&digest, &sum.uid, sizeof(sum.uid));

	/* The id holds the owner, so no choice of names can collide with another user's sum. */
	sum.key.pid = PID_OF_SUM;
	sum.key.exec_id = sum.owner.uid;
	sum.key.start_time = digest.low;
	sum.key.label_set = 0;
	return process_with_thread(&sum, process->labels[LABEL_THREAD]);
}

struct place_key program_place(struct process *sum, const struct profile *profile, uint32_t binary,
			       uint64_t offset, struct place_key place)
{
	const struct binary *file = dict_row(&profile->binaries, binary);
	const struct segment *segment = binary_segment_at(file, offset);
	struct mapping_key mapping = { .end = UINT64_MAX, .binary = binary };

	if (segment)
		mapping = (struct mapping_key){ .start = segment->address,
						.end = segment->address + segment->size,
						.offset = segment->offset,
						.binary = binary };
	else if (!streq(file->path, JIT_PATH)) /* the offsets of JIT code are its addresses */
		place.flags |= PLACE_UNPLACED;

	place.address = offset - mapping.offset + mapping.start;
	place.mapping = dict_add(&sum->mappings, &mapping);
	return place;
}
