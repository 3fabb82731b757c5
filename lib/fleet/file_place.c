/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/file_place.h"

#include <xxhash.h>

#define BINARY_FOLLOWS 0x80

/* The id covers the segments too: strip may move one, and an offset then means other code. */
uint64_t binary_fleet_id(const struct binary *binary)
{
	bool known_by_path = *binary->path == '[' || (!*binary->build_id && !binary->fingerprint);
	struct digest digest = digest_of(known_by_path ? binary->path : "");

	digest_text(&digest, binary->build_id);
	digest_bytes(&digest, &binary->fingerprint, sizeof(binary->fingerprint));
	for (size_t i = 0; i < binary->segment_count; i++)
		digest_bytes(&digest, &binary->segments[i], sizeof(binary->segments[i]));
	return digest.low ?: 1;
}

uint64_t flat_step_id(uint64_t pair_id, const struct flat_step *step)
{
	return XXH3_64bits_withSeed(step, sizeof(*step), pair_id);
}

void put_file_place(struct buffer *out, const struct file_place *file_place, uint64_t *binary)
{
	uint8_t head = file_place->kind | (file_place->binary == *binary ? 0 : BINARY_FOLLOWS);

	put_bytes(out, &head, sizeof(head));
	if (head & BINARY_FOLLOWS)
		put_bytes(out, &file_place->binary, sizeof(file_place->binary));
	put_number(out, file_place->offset);
	*binary = file_place->binary;
}

struct file_place take_file_place(struct cursor *frames, uint64_t *binary)
{
	uint8_t head = take_u8(frames);

	if (head & BINARY_FOLLOWS)
		*binary = take_u64(frames);
	return (struct file_place){ *binary, take_number(frames), head & ~BINARY_FOLLOWS };
}

bool sampling_config_period_varies(const struct sampling_config *config)
{
	return !config->period && !(config->frequency && (strstr(config->event, "cpu-clock") ||
							  strstr(config->event, "task-clock")));
}
