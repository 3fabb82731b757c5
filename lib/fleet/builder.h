/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds profiles from the server's answers: adds each row's places and frames to its process. */
#pragma once

#include "lib/fleet/file_place.h"
#include "lib/fleet/read.h"

/* Where the rows of one series, or of one process, are summed into. */
struct target_process {
	uint64_t key;
	struct profile *profile;
	uint32_t number;
};

/* The state of fleet_read. */
struct fleet_reader {
	struct window_set chosen;
	struct profiles *profiles;
	const struct fleet_focus *focus;
	struct id_set subjects; /* the focus's binaries */
	const char *group;      /* the column to sum by: "series" or "process" */
	struct dict targets;
	bool wants_records, wants_stacks, wants_threads, wants_traces;
	uint64_t windows;     /* how many windows the server's answer on windows has summed */
	struct dict configs;  /* the profile of each sampling configuration */
	struct dict programs; /* numbers the programs, so each has one id in all profiles */
};

/* Adds the records of every kind to the targets, and then the symbols that they lie in. */
int read_fleet_counts(struct fleet_reader *reader);

/* Sums fail to balance only if the server has lost rows, or holds some on two shards. */
static inline int fail_unbalanced(void)
{
	return fail(-EIO,
		    "the fleet's rows do not add up to its totals; if old data was being "
		    "expired, try again; if shards were added, choose a time before or after that");
}

struct profile_builder {
	const struct fleet_reader *reader;
	struct dict *held;  /* the binaries that have been added to each profile */
	struct cursor *row; /* the row being read, which is added to `process` in `profile` */
	struct profile *profile;
	struct process *process;
};

/* Marks the row as malformed unless `holds`, which fails the query. Gives whether it is sound. */
bool builder_expect(struct profile_builder *builder, bool holds);

/* Reads a row's group, and gives the process that it is summed into, or NULL if there is none. */
const struct target_process *take_target(const struct profile_builder *builder, struct cursor *row);

/* Directs a row to the target's process. A NULL target makes the row malformed, and gives false. */
bool builder_start_row(struct profile_builder *builder, struct cursor *row,
		       const struct target_process *target);

uint32_t builder_add_place(struct profile_builder *builder, struct file_place file_place);

/* Adds a list of frames as a chain. A first frame that names no binary is in `binary`. */
uint32_t builder_add_chain(struct profile_builder *builder, struct cursor frames, uint64_t binary);

static inline struct cursor take_frames(struct cursor *row)
{
	return take_cursor(row, take_number(row));
}

/* An array of a column that older rows lack, with zeros to make it as long as another. */
#define PADDED(column, other) "arrayResize(" column ", length(" other "))"

/* Visits a table's rows summed by group and `key`. Each has the group, the key, and the sums. */
int builder_read_sums(struct profile_builder *builder, struct window_query query, const char *key,
		      row_visitor *visit);
