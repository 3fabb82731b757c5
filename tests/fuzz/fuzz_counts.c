/* SPDX-License-Identifier: BSD-2-Clause */
/* What a profile file's blob holds once it is unpacked. */
#include <zstd.h>

#include "lib/codec/codec.h"
#include "lib/profile/merge.h"
#include "tests/fuzz/fuzz.h"

#define MAPPINGS 64

static uint32_t find_mapping(uint64_t id, void *context)
{
	struct process *process = context;
	struct mapping_key mapping = { id << 20, (id + 1) << 20, 0, id % 2 ? 0 : NO_ROW };

	return id < MAPPINGS ? dict_add(&process->mappings, &mapping) : NO_ROW;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	CLEANUP(profile_free) struct profile *sum = profile_new(&profile->window);
	struct process *process =
		processes_put(&profile->processes, &(struct process_id){ .pid = 1 });
	AUTO_FREE void *packed = allocate(ZSTD_compressBound(size), 1);
	size_t packed_size = ZSTD_compress(packed, ZSTD_compressBound(size), data, size, 1);

	binaries_add(&profile->binaries, &(struct binary){ .path = (char *)"/app" });
	if (!counts_decode(cursor_over(packed, packed_size), ALL_RECORD_KINDS, process,
			   find_mapping, process))
		return 0;

	profile_merge(sum, profile, NULL);
	profile_merge(sum, profile,
		      &(struct filter){ .detail = { STACKS_FUNCTIONS, STEPS_ONE_CALLER } });
	use_profile(sum);
	return 0;
}
