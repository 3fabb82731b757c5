/* SPDX-License-Identifier: BSD-2-Clause */
/* Which part of a profile is wanted, and which part its reader may see. */
#pragma once

#include "lib/profile/detail.h"
#include "lib/profile/profile.h"

/* An ordinary user, who sees only their own processes of this boot, and no kernel address. */
struct viewer {
	struct owner owner;
	char boot_id[BOOT_ID_SIZE];
};

/* A filter whose `capture` has this value takes the continuous source and all captures. */
#define ANY_CAPTURE UINT64_MAX

/* A zeroed filter takes everything. */
struct filter {
	struct {
		bool given;
		int32_t value;
	} pid;
	char comm[OPTION_TEXT_SIZE];
	char thread[OPTION_TEXT_SIZE];
	char exe[OPTION_TEXT_SIZE];
	char unit[OPTION_TEXT_SIZE];
	char container[OPTION_TEXT_SIZE];
	char build_id[OPTION_TEXT_SIZE];
	uint64_t since; /* nanoseconds since 1970 */
	uint64_t until;
	uint64_t capture; /* a capture's number, ANY_CAPTURE, or 0 for the continuous source */
	int mode;         /* an enum mode plus one; 0 takes every mode */
	const struct viewer *viewer;
	struct detail detail;
};

extern const struct option_spec filter_options[];

/* A window counts as a whole if any part of it lies in the filter's time. */
bool filter_takes_window(const struct filter *filter, const struct window *window);

/* Tests a process by its id, labels and owner, which are known before its counts are read. */
bool filter_takes_process(const struct filter *filter, const struct process *process);

/* Tests whether a process ran the binary that the filter names, which needs its mappings. */
bool filter_takes_code(const struct filter *filter, const struct profile *profile,
		       const struct process *process);

/* Whether the filter can leave out processes. If so, the window's own counters do not apply. */
bool filter_picks_processes(const struct filter *filter);
