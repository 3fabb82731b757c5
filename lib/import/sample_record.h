/* SPDX-License-Identifier: BSD-2-Clause */
/* The fields of a recording's records, whose layout each event chooses. */
#pragma once

#include "lib/import/recording.h"

#define NO_TIME UINT64_MAX

/*
 * Fills a sample from a PERF_RECORD_SAMPLE: its pid, tid, event, time (or NO_TIME), period, flags,
 * frames and entries. Returns -EBADMSG if it is malformed, or of an event that was not announced.
 * `rest` gets what follows the entries, which begins with the user's registers if it has those.
 */
int sample_record_parse(const struct recording *recording, uint16_t misc, struct cursor body,
			struct sample *sample, struct cursor *rest);

/* The time of any record of the kernel's, or NO_TIME. */
uint64_t record_time(const struct recording *recording, uint32_t type, struct cursor body);

/* Stands in for the times of records that have none. Each walk of a file needs a zeroed one. */
struct record_clock {
	uint64_t next;
	bool timed; /* some sample had a time of its own */
};

/* Gives a record's time. Walks agree on each time if they call this for every sample. */
uint64_t record_clock_time(struct record_clock *clock, const struct recording *recording,
			   uint32_t type, struct cursor body);
