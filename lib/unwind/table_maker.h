/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker program that makes a file's unwind table, and the forked worker's part in that. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/locate/locate.h"

/*
 * For a forked worker. Takes over the descriptor of the binary's file, and gives its table as
 * unwind_rows_pack writes it. `recorded_at` is as for locate_binary. Fails if the file does not
 * have the binary's build id, or crashes the program.
 */
int table_make(const struct binary *binary, uint64_t recorded_at, int fd, struct buffer *table);
