/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which program each pid was running at each time, and what it had mapped. A live tracker is
 * bounded. What it has no room for is unknown, which costs samples their names and nothing else.
 */
#pragma once

#include "lib/process/side_band_event.h"

#define NEVER_UNCERTAIN UINT64_MAX
#define TRACKER_MEMORY (64 * MIB)
#define KERNEL_MAX_REGIONS 8192

/* A name that a process has given up. It is empty if unknown. */
struct past_comm {
	uint64_t until;
	char comm[COMM_SIZE];
};

/* The values that one label of a process has had in one hour of the samples' clock. */
struct label_values {
	uint64_t hour;
	struct label_value {
		uint32_t value, kind;
	} * hashes;
	size_t count;
};

/* A process from its fork or exec to its next exec or its end. */
struct process_image {
	struct process_image *earlier; /* the previous image with the same pid */
	uint64_t since;
	uint64_t forked;          /* the time of the fork; 0 if that was before tracking began */
	uint64_t ended;           /* a time by which the image had ended; 0 while it may go on */
	uint64_t uncertain_since; /* from then on, events about it may have been missed */
	uint32_t execs;
	int32_t parent;               /* 0 if unknown */
	char comm[COMM_SIZE];         /* the latest command name */
	struct past_comm *past_comms; /* oldest first */
	size_t past_comm_count;
	uint64_t comms_since; /* the names from before this are forgotten */
	char *exe;
	struct space *space;
	size_t new_regions;    /* the regions gained since the last sweep */
	size_t reviewed_count; /* the regions that /proc last showed, or that it inherited */
	uint64_t review_after; /* no comparison with /proc is made before this time */

	/* The rest is learned from the process's samples. */
	bool sampled;     /* it has had a sample outside an exec */
	uint32_t exec_id; /* the kernel's number for the exec; read only if `sampled` */
	struct label_values comms, cgroups, threads, thread_pools;
};

enum tracking {
	TRACK_MACHINE,  /* asks /proc about what it does not know */
	TRACK_FAMILIES, /* also asks, but follows only known processes and their children */
	TRACK_RECORDING,
	TRACK_OLD_RECORDING, /* from a kernel that reported an exec like a rename */
};

struct tracker {
	enum tracking tracking;
	struct dict pids;
	struct space *kernel;
	uint64_t lost_until; /* the end of the last gap in the events */
	size_t size;         /* in bytes: as last measured, plus what was added since */
};

struct tracker *tracker_new(enum tracking tracking);
void tracker_free(struct tracker *tracker);

/* Applies the events in order of time. Returns true if a drain and its sweep should come soon. */
bool tracker_apply(struct tracker *tracker, struct side_band_events *events);

/* Learns of a running process from /proc. */
void tracker_scan(struct tracker *tracker, int32_t pid);

/* Returns NULL if nothing is known. The result lasts until the next change to the tracker. */
struct process_image *tracker_find(struct tracker *tracker, int32_t pid, uint64_t time);

/*
 * Returns the process's name at that time, in COMM_SIZE bytes. It is empty if it was never known,
 * and NULL if it has been forgotten.
 */
char *process_image_comm_at(struct process_image *image, uint64_t time);

const struct region *process_image_region(const struct process_image *image, uint64_t address,
					  struct span span);

/* Returns what the process is known to have mapped lately. It never asks /proc. */
const struct space *tracker_current_space(const struct tracker *tracker, int32_t pid);

/* Notes which processes have ended, and forgets what no sample from `time` on can need. */
void tracker_sweep(struct tracker *tracker, uint64_t time);
