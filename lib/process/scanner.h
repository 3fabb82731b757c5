/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a process's mappings without hanging on them. /proc waits for locks that a process holds
 * for as long as a file system of its own does not answer, and only a fatal signal ends that wait.
 */
#pragma once

#include "lib/process/space.h"

/*
 * Like procfs_read_space, but returns -EAGAIN soon if the read hangs, and at once while an earlier
 * read of that process still hangs.
 */
int scanner_read_space(int32_t pid, struct space **space, char **exe);
