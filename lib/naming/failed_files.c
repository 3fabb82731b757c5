/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each stall holds up everyone's names, and a stalled file system can have any number of files. So
 * after a second stall on one device, all its files are skipped. That applies only to the user
 * whose process led to the stalls, so that nobody can cost another user names this way.
 */
#include "lib/naming/failed_files.h"

#include "lib/base/limit.h"

#define MAX_FAILED_FILES 1024
#define CRASH_TIME HOUR
#define STALL_TIME (10 * MINUTE)
#define DEVICE_STRIKES 2

/* JIT maps are found by path, on no known device, so they all count as one device. */
static struct digest device_key(const struct binary *binary)
{
	return (struct digest){ streq(binary->path, JIT_PATH) ? UINT64_MAX : binary->origin.device,
				binary->origin.latest.uid };
}

static unsigned int strikes(const struct dict *failed_files, struct digest key)
{
	const struct failed_file *row = dict_get(failed_files, &key);

	return row && row->until > monotonic_now() ? row->strikes : 0;
}

static void strike(struct dict *failed_files, struct digest key, uint64_t time)
{
	unsigned int before = strikes(failed_files, key);

	*(struct failed_file *)dict_put(failed_files, &key) =
		(struct failed_file){ key, monotonic_now() + time, before + 1 };
}

void failed_files_add(struct dict *failed_files, const struct binary *binary, bool stalled)
{
	if (failed_files->count >= MAX_FAILED_FILES) {
		limit_reached(LIMIT_SHUNNED_FILES);
		dict_clear(failed_files);
	}
	strike(failed_files, binary->key, stalled ? STALL_TIME : CRASH_TIME);
	if (stalled)
		strike(failed_files, device_key(binary), STALL_TIME);
}

bool failed_files_has(const struct dict *failed_files, const struct binary *binary)
{
	return strikes(failed_files, binary->key) ||
	       strikes(failed_files, device_key(binary)) >= DEVICE_STRIKES;
}
