/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/schema.h"

static const struct column_type date = { "Date", 2 }, date_time = { "DateTime", 4 };
static const struct column_type u8 = { "UInt8", 1 }, u32 = { "UInt32", 4 }, u64 = { "UInt64", 8 };
static const struct column_type i32 = { "Int32", 4 }, string = { "String", 0 };
static const struct column_type u32s = { "Array(UInt32)", 4 };
static const struct column_type u64s = { "Array(UInt64)", 8 };
static const struct column_type strings = { "Array(String)", 0 };

/* clang-format off */
#define PLACED { "day", &date }, { "machine", &u64 }
#define OF_WINDOW PLACED, { "time", &date_time }, { "upload", &u64 }
#define OF_PROCESS OF_WINDOW, { "process", &u64 }, { "series", &u64 }

/*
 * A row of steps or stacks holds arrays of them, since the server's cost of sorting, merging and
 * removing duplicates is per row. Its key holds `upload`, a digest of all that was sent for the
 * window, so rows that share a key are equal. `machine`, a digest of the host, chooses the shard.
 * `recipe` identifies a sampling configuration, and `books` holds a process's counters.
 */
const struct table_schema fleet_tables[TABLE_COUNT] = {
	[TABLE_BINARIES] = { "binaries", {
		PLACED, { "binary_id", &u64 }, { "path", &string }, { "build_id", &string },
		{ "fingerprint", &u64 }, { "segment_offsets", &u64s },
		{ "segment_addresses", &u64s }, { "segment_sizes", &u64s },
	}, "binary_id, path", "", 1024 },

	[TABLE_SYMBOLS] = { "symbols", {
		PLACED, { "binary_id", &u64 }, { "file_offset", &u64 }, { "size", &u64 },
		{ "name", &string }, { "named", &u8 },
	}, "binary_id, file_offset", "named", 8192 },

	[TABLE_STEPS] = { "steps", {
		OF_PROCESS, { "from_binary", &u64 }, { "to_binary", &u64 }, { "from_area", &u64 },
		{ "to_area", &u64 }, { "end_area", &u64 }, { "route", &u64 }, { "piece", &u32 },
		{ "branches", &u64 }, { "flat_ids", &u64s }, { "flat_counts", &u64s },
		{ "from_offsets", &u32s }, { "to_offsets", &u32s }, { "end_offsets", &u32s },
		{ "traits", &u32s }, { "callers", &strings }, { "range_callers", &strings },
		{ "counts", &u64s }, { "cycles", &u64s }, { "range_cycles", &u64s },
		{ "weights", &u64s, .is_migration = true },
		{ "flat_weights", &u64s, .is_migration = true },
	}, "from_binary, to_binary, time, upload, process, route, piece", "", 256,
	   fleet_put_steps, fleet_read_steps },

	[TABLE_STACKS] = { "stacks", {
		OF_PROCESS, { "piece", &u32 }, { "frames", &strings }, { "flags", &u32s },
		{ "samples", &u64s }, { "branches", &u64s }, { "mispredicted", &u64s },
		{ "predicted", &u64s }, { "cycles", &u64s },
		{ "weights", &u64s, .is_migration = true },
	}, "series, time, upload, process, piece", "", 256, fleet_put_stacks, fleet_read_stacks },

	[TABLE_REGISTERS] = { "registers", {
		OF_PROCESS, { "piece", &u32 }, { "place", &string }, { "register", &u32 },
		{ "samples", &u64 }, { "lowest", &u64 }, { "highest", &u64 }, { "ever_set", &u64 },
		{ "always_set", &u64 },
	}, "series, time, upload, process, piece", "", 8192,
	   fleet_put_registers, fleet_read_registers },

	[TABLE_PROCESSES] = { "processes", {
		OF_PROCESS, { "recipe", &u64 }, { "host", &string }, { "pid", &i32 },
		{ "start_time", &u64 }, { "exec_id", &u32 }, { "uid", &u32 }, { "comm", &string },
		{ "exe", &string }, { "cgroup", &string }, { "unit", &string },
		{ "container", &string }, { "books", &u64s }, { "binary_ids", &u64s },
		{ "binary_samples", &u64s }, { "binary_branches", &u64s },
		{ "thread", &string, .is_migration = true },
		{ "stop_counts", &u64s, .is_migration = true },
		{ "stop_weights", &u64s, .is_migration = true },
		{ "stops", &strings, .is_migration = true },
		{ "traces", &string, .is_migration = true },
		{ "trace_count", &u32, .is_migration = true },
	}, "time, upload, process", "", 2048, NULL, fleet_read_traces },

	[TABLE_WINDOWS] = { "windows", {
		OF_WINDOW, { "host", &string }, { "boot_id", &string }, { "sequence", &u64 },
		{ "labels", &strings }, { "start_time", &u64 }, { "end_time", &u64 },
		{ "duration", &u64 }, { "recipe", &u64 }, { "source", &string },
		{ "event", &string }, { "counters", &string }, { "branch_filter", &string },
		{ "cpu_model", &string }, { "reason", &string }, { "frequency", &u64 },
		{ "period", &u64 }, { "capture", &u64 }, { "slowdown", &u64 }, { "depth", &u32 },
		{ "callers", &u32 }, { "predicted", &u32 }, { "mode", &string },
		{ "counter_names", &strings }, { "counter_values", &u64s },
		{ "burst_interval", &u64, .is_migration = true },
	}, "time, upload, host, boot_id, sequence", "", 2048 },
};
/* clang-format on */
