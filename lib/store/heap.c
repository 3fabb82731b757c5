/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/heap.h"

#include <sqlite3.h>

static sqlite3_mem_methods plain;
static bool watched, ran_out;

static void *watched_malloc(int size)
{
	void *block = plain.xMalloc(size);

	ran_out |= !block;
	return block;
}

static void *watched_realloc(void *old, int size)
{
	void *block = plain.xRealloc(old, size);

	ran_out |= !block;
	return block;
}

void heap_watch(void)
{
	sqlite3_mem_methods methods;

	if (watched || sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain) != SQLITE_OK)
		return;

	methods = plain;
	methods.xMalloc = watched_malloc;
	methods.xRealloc = watched_realloc;
	watched = sqlite3_config(SQLITE_CONFIG_MALLOC, &methods) == SQLITE_OK;
}

bool heap_may_have_run_out(void)
{
	return ran_out || !watched;
}
