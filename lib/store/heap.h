/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * SQLite also reports that it is out of memory when a damaged file gives it an impossible size.
 * Watching its allocations tells that from a real lack of memory.
 */
#pragma once

#include <stdbool.h>

/* Call this before opening a database. */
void heap_watch(void);

/* False only if it is known that SQLite got all the memory that it asked for. */
bool heap_may_have_run_out(void);
