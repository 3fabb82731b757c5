/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * With `perf record --call-graph dwarf`, a sample has no user frames, but the thread's registers
 * and a copy of the top of its stack. These are unwound with the files on this machine.
 */
#pragma once

#include "lib/import/perf_file.h"
#include "lib/process/tracker.h"

struct user_stacks;

/* NULL if no event of the recording copies stacks. The file must outlast the result. */
struct user_stacks *user_stacks_new(const struct perf_file *file);
void user_stacks_free(struct user_stacks *stacks);

/*
 * Gives a parsed sample its user frames. `rest` is what sample_record_parse left of its record, and
 * `image` may be NULL. Several threads may call this at once.
 */
void user_stacks_unwind(struct user_stacks *stacks, const struct process_image *image,
			struct cursor rest, struct sample *sample);

/* Says what kept stacks from being whole, and what to do about it. */
void user_stacks_warn(const struct user_stacks *stacks, const char *name);
