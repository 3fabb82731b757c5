/* SPDX-License-Identifier: BSD-2-Clause */
/* perf's side-band records about processes, whether from a live ring or from a recording. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/bytes.h"
#include "lib/process/space.h"

enum side_band_event_kind {
	SIDE_BAND_FORK,
	SIDE_BAND_EXEC,
	SIDE_BAND_RENAME,
	SIDE_BAND_MAP,
	SIDE_BAND_KERNEL_MAP,
	SIDE_BAND_BPF,
	SIDE_BAND_LOST, /* events from region.since until `time` may be missing */
};

struct side_band_event {
	enum side_band_event_kind kind;
	uint64_t time;
	uint64_t order; /* the order of arrival, among events of the same time */
	int32_t pid;
	int32_t parent;
	char comm[COMM_SIZE];
	struct region region; /* holds a reference to its file */
};

/* Events that are waiting to be put in order. Starts zeroed. */
struct side_band_events {
	struct side_band_event *items;
	size_t count;
};

/*
 * Adds the event in this record, unless it is about a thread, a data mapping or a guest. `body`
 * follows the record's header. Returns -EBADMSG for a malformed record.
 */
int side_band_events_parse(struct side_band_events *events, const struct perf_event_header *header,
			   struct cursor body, uint64_t time);
void side_band_events_add_lost(struct side_band_events *events, uint64_t since, uint64_t time);

void side_band_events_clear(struct side_band_events *events);

/* Makes a file from the kernel's name for a mapping; NULL if the name means anonymous memory. */
struct mapped_file *mapped_file_named(const char *name);

/* perf pads a shorter build id to 20 bytes, and only newer recordings give its real size. */
#define PERF_BUILD_ID_SIZE 20
void build_id_from_perf(const uint8_t *bytes, size_t size, char text[BUILD_ID_TEXT_SIZE]);

/* The region of a BPF function or trampoline. It holds a reference to its file. */
struct region bpf_region(uint64_t address, uint64_t size, const char *name);
