/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tables of a store, which docs/format.md describes.
 *
 * SQLite does not notice a changed value, so each row has a checksum of the columns that are listed
 * here. A missing row is noticed through `contents`: that of a window or a binary is the sum of the
 * checksums of its rows in other tables, and that of `head` is the sum of the windows' ids.
 */
#pragma once

#include "lib/store/sql.h"

#define FORMAT_VERSION 2

/* The columns that window_of reads, in the order that it expects. */
#define WINDOW_DESCRIPTION                                                                         \
	"id, host, boot_id, sequence, start_time, end_time, duration, source, reason, mode,"       \
	" predicted, event, filter, depth, callers, frequency, period, cpu_model, counters,"       \
	" capture, slowdown, last_sequence, mean_period, stored_at"

#define WINDOW_COLUMNS WINDOW_DESCRIPTION ", parts, summed, total, contents, burst_interval"
#define COUNTER_COLUMNS "window, name, value"
#define BINARY_COLUMNS "id, path, build_id, fingerprint, contents"
#define SEGMENT_COLUMNS "binary, offset, address, size"
#define SYMBOL_COLUMNS "binary, offset, size, name"
#define MAPPING_COLUMNS "id, process, start_address, end_address, offset, binary, last_window"
#define PROCESS_DESCRIPTION                                                                        \
	"id, host, boot_id, pid, start_time, exec_id, owner_uid, owner_gid, comm, exe, cgroup,"    \
	" unit, container, uid"
#define PROCESS_COLUMNS PROCESS_DESCRIPTION ", label_set, thread"

/* A row's checksum omits the blob, which has its own and is read only when it is wanted. */
#define COUNTS_COLUMNS "window, process, samples, branches"

/* In SQL: the checksum that a row should have. */
#define WINDOW_CHECKSUM " checksum_of(" WINDOW_COLUMNS ")"
#define BINARY_CHECKSUM " checksum_of(" BINARY_COLUMNS ")"
#define PROCESS_CHECKSUM " checksum_of(" PROCESS_COLUMNS ")"
#define MAPPING_CHECKSUM " checksum_of(" MAPPING_COLUMNS ")"

/* In SQL: a condition that is true for a sound row, and fails the statement for a damaged one. */
#define WINDOW_VERIFIED " verified(checksum, " WINDOW_COLUMNS ")"
#define COUNTER_VERIFIED " verified(checksum, " COUNTER_COLUMNS ")"
#define BINARY_VERIFIED " verified(checksum, " BINARY_COLUMNS ")"
#define SEGMENT_VERIFIED " verified(checksum, " SEGMENT_COLUMNS ")"
#define SYMBOL_VERIFIED " verified(checksum, " SYMBOL_COLUMNS ")"
#define PROCESS_VERIFIED " verified(checksum, " PROCESS_COLUMNS ")"
#define MAPPING_VERIFIED " verified(checksum, " MAPPING_COLUMNS ")"
#define COUNTS_VERIFIED " verified(checksum, " COUNTS_COLUMNS ")"

/* Gives a connection the functions checksum_of and verified. */
void checksums_register(sqlite3 *database);

/* Makes the tables in an empty database. */
void schema_create(struct store *store);

/* Fills in `version` and `is_unchecked`. Gives -EBADMSG for what is no profile, or a newer one. */
int schema_check(struct store *store);
