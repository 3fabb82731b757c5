/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each stall holds up everyone's names, and a stalled file system can have any number of files. So
 * a second stall there shuns them all, but only for the user whose process led to it: nobody can
 * cost another user names this way.
 */
#include "lib/collect/shunned.h"

#include "lib/base/limit.h"

#define MAX_SHUNNED 1024
#define CRASH_TIME HOUR
#define STALL_TIME (10 * MINUTE)
#define DEVICE_STRIKES 2

/* JIT maps are found by path, on no known device, so they count as one. */
static struct digest device_key(const struct binary *binary)
{
	return (struct digest){ same_text(binary->path, JIT_PATH) ? UINT64_MAX
								  : binary->origin.device,
				binary->origin.latest.uid };
}

static unsigned int strikes(const struct dict *shunned, struct digest key)
{
	const struct shunned *row = dict_get(shunned, &key);

	return row && row->until > monotonic_now() ? row->strikes : 0;
}

static void strike(struct dict *shunned, struct digest key, uint64_t time)
{
	unsigned int before = strikes(shunned, key);

	*(struct shunned *)dict_put(shunned, &key) =
		(struct shunned){ key, monotonic_now() + time, before + 1 };
}

void shun(struct dict *shunned, const struct binary *binary, bool stalled)
{
	if (shunned->count >= MAX_SHUNNED) {
		limit_reached(LIMIT_SHUNNED_FILES);
		dict_clear(shunned);
	}
	strike(shunned, binary->key, stalled ? STALL_TIME : CRASH_TIME);
	if (stalled)
		strike(shunned, device_key(binary), STALL_TIME);
}

bool is_shunned(const struct dict *shunned, const struct binary *binary)
{
	return strikes(shunned, binary->key) ||
	       strikes(shunned, device_key(binary)) >= DEVICE_STRIKES;
}
