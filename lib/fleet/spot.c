/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/spot.h"

#include <xxhash.h>

#include "lib/fleet/clickhouse.h"

#define BINARY_FOLLOWS 0x80

/* strip may move a segment within the file, and then an offset means another instruction. */
uint64_t binary_fleet_id(const struct binary *binary)
{
	bool known_by_path = *binary->path == '[' || (!*binary->build_id && !binary->fingerprint);
	struct digest digest = { 0 };

	digest_text(&digest, known_by_path ? binary->path : "");
	digest_text(&digest, binary->build_id);
	digest_bytes(&digest, &binary->fingerprint, sizeof(binary->fingerprint));
	for (size_t i = 0; i < binary->segment_count; i++)
		digest_bytes(&digest, &binary->segments[i], sizeof(binary->segments[i]));
	return digest.low ?: 1;
}

uint64_t flat_step_id(uint64_t route, const struct flat_step *step)
{
	return XXH3_64bits_withSeed(step, sizeof(*step), route);
}

void put_spot(struct buffer *out, const struct spot *spot, uint64_t *binary)
{
	uint8_t head = spot->kind | (spot->binary == *binary ? 0 : BINARY_FOLLOWS);

	put_bytes(out, &head, sizeof(head));
	if (head & BINARY_FOLLOWS)
		put_bytes(out, &spot->binary, sizeof(spot->binary));
	put_number(out, spot->offset);
	*binary = spot->binary;
}

struct spot take_spot(struct cursor *frames, uint64_t *binary)
{
	uint8_t head = take_u8(frames);

	if (head & BINARY_FOLLOWS)
		*binary = take_u64(frames);
	return (struct spot){ *binary, take_number(frames), head & ~BINARY_FOLLOWS };
}

bool sampling_config_period_varies(const struct sampling_config *sampling_config)
{
	return !sampling_config->period &&
	       !(sampling_config->frequency && (strstr(sampling_config->event, "cpu-clock") ||
						strstr(sampling_config->event, "task-clock")));
}
