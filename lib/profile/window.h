/* SPDX-License-Identifier: BSD-2-Clause */
/* When and how a profile's counts were taken. */
#pragma once

#include "counters.h"
#include "lib/profile/process.h"
#include "traces.h"

/* What the entries of a sample are. Counts of different modes are never added. */
enum mode {
	MODE_HISTORY,
	MODE_CALL_STACK,
	MODE_SNAPSHOT,
	MODE_COUNT,
};

extern const char *const mode_names[MODE_COUNT + 1];

/* The names of the branch counters in a sampling configuration. */
struct counter_names {
	char items[MAX_COUNTERS][192];
	size_t count;
};

/*
 * How samples were taken. A change in any field closes the window. An empty text or 0 means
 * unknown. The struct is compared and hashed as bytes, so it must have no padding.
 */
struct sampling_config {
	char source[48];
	char event[192];    /* the event that was sampled, or the probe */
	char counters[192]; /* the names of the branch counters, with commas */
	char filter[96];
	char cpu_model[96];
	uint64_t frequency; /* samples a second; 0 if there is a period */
	uint64_t period;    /* events a sample; 0 if there is a frequency */
	uint64_t capture;   /* the number of a temporary capture; 0 for the continuous source */
	uint64_t slowdown;  /* the overhead budget divided the rate by this; 0 if it did not */
	uint32_t depth;     /* entries a sample, at most */
	uint32_t callers;
	uint32_t mode;
	uint32_t looks_ahead; /* the branches come from look-ahead, and not from hardware */
	uint64_t
		burst_interval; /* the mean time from one burst of samples to the next; 0 if none */
};

struct counter_names sampling_config_counters(const struct sampling_config *sampling_config);

static inline bool same_sampling_config(const struct sampling_config *a,
					const struct sampling_config *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Gives how many samples at the full rate one sample of this configuration stands for. */
static inline uint64_t sampling_config_weight(const struct sampling_config *sampling_config)
{
	return sampling_config->slowdown ?: 1;
}

/* What was lost or held back, and cannot be charged to any one process. */
enum loss {
	LOSS_KERNEL_ESTIMATE,
	LOSS_RECORDED,
	LOSS_MALFORMED,
	LOSS_SIDE_BAND,
	LOSS_THROTTLED,
	LOSS_UNFOLLOWED,
	LOSS_UNREAD_BINARIES,
	LOSS_SIDELINED,
	LOSS_GAP,
	LOSS_PROBES_SKIPPED,
	LOSS_PROBE_ENTRIES,
	LOSS_EMPTY_SNAPSHOTS,
	LOSS_RING_REGISTERS,
	LOSS_DAMAGED,
	LOSS_COUNT,
};

struct described {
	const char *name;
	const char *meaning;
};

extern const struct described loss_kinds[LOSS_COUNT];
extern const struct described trace_ends[TRACE_END_COUNT];

/* Gives the length of the longest trace that falls in this bucket of struct traces. */
uint64_t trace_bucket_limit(int bucket);

void traces_add(struct traces *into, const struct traces *traces);
struct traces traces_scaled(struct traces traces, uint64_t weight);

/* A sum of windows that had different branch counters has this as its `counters`. */
#define MIXED_COUNTERS ","

#define REASON_SIZE 512

/*
 * `brprof record` numbers its windows from here up, and the daemon stays below. So a recorded
 * window never falls between the first and last sequence of a window that the daemon has merged.
 */
#define RECORDING_SEQUENCE (1ULL << 62)

struct window {
	struct sampling_config sampling_config;
	char reason[REASON_SIZE]; /* why better sources were passed over, a line each */

	/*
	 * These three identify a stored window. Whoever stores it chooses the sequence: a number
	 * that rises from each window to the next, and is no time. A sum of windows keeps the host
	 * and the boot id if they all agree.
	 */
	char host[HOST_SIZE];
	char boot_id[BOOT_ID_SIZE];
	uint64_t sequence;
	bool summed; /* the window may also hold later ones, besides the one that identifies it */

	uint64_t start; /* nanoseconds since 1970; 0 if unknown */
	uint64_t end;
	uint64_t duration; /* the time sampled, without gaps */

	/* `start` on the monotonic clock. Only a live drain sets it, and it is not stored. */
	uint64_t monotonic_start;

	bool scaled; /* a sum in which slowed windows were scaled to the full rate */

	struct counters unattributed;
	uint64_t losses[LOSS_COUNT];
	struct traces traces;
};

/* Adds a window's times and counters, and keeps what the two configurations agree on. */
void window_merge(struct window *into, const struct window *window);

/* Zeroes a window's own counters and losses, which do not apply to a subset of its processes. */
void window_forget_counters(struct window *window);

/* Gives the window's counter at this index, and its stored name. Gives NULL after the last. */
#define COUNTER_NAME_SIZE 48
uint64_t *window_counter(struct window *window, size_t index, char name[COUNTER_NAME_SIZE]);
