/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * SQLite says that it is out of memory when a damaged file gives it an impossible size, too.
 * Watching its allocations tells the two apart.
 */
#pragma once

#include <stdbool.h>

/* Call this before opening a database. */
void heap_watch(void);

/* False only if it is known that SQLite got all the memory that it asked for. */
bool heap_may_have_run_out(void);
