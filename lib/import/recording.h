/* SPDX-License-Identifier: BSD-2-Clause */
/* What a perf.data file says about itself: its events, its machine and its binaries. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/bytes.h"
#include "lib/profile/binary.h"
#include "lib/profile/window.h"

#define MAX_EVENTS 4096

struct recorded_event {
	struct perf_event_attr attributes; /* only the fields that reading needs */
	char name[64];
	uint32_t leader;      /* the leader of the event's group; itself if it has no group */
	bool counters_follow; /* its samples have branch counters after their entries */
};

/* What a recording says about itself. Initialize it with RECORDING_EMPTY. */
struct recording {
	bool swapped; /* written in the other byte order */
	struct recorded_event *events;
	size_t event_count;
	struct dict ids;       /* rows of struct event_id */
	struct dict build_ids; /* rows of struct recorded_build_id */
	char host[HOST_SIZE];
	char cpu_model[96];
	char architecture[32];
	bool has_capabilities; /* the PMUs' capabilities are listed, and give the next two fields */
	uint32_t depth;
	uint32_t branch_counters;
	uint64_t wall_minus_clock; /* 0 if the samples' clock is not tied to the date */
	uint64_t part_count;       /* perf's buffers, each of which is a file with --threads */
	bool has_hardware_trace;   /* such as Intel PT, which is not decoded */
};

struct event_id {
	uint64_t key;
	uint32_t event;
};

struct recorded_build_id {
	struct digest key; /* a digest of the path */
	char text[BUILD_ID_TEXT_SIZE];
	bool ambiguous;
};

#define RECORDING_EMPTY                                                                            \
	((struct recording){ .ids = DICT_OF(struct event_id),                                      \
			     .build_ids = DICT_OF(struct recorded_build_id) })

void recording_clear(struct recording *recording);

/* `attributes` may have any size that perf ever gave it; `ids` is a run of 64-bit ids. */
int recording_add_event(struct recording *recording, struct cursor attributes, struct cursor ids);

/* Takes a feature section. A damaged or unknown one is passed over: samples need none. */
void recording_add_feature(struct recording *recording, uint64_t feature, struct cursor section);

/* Takes a record that describes the recording, as pipes have in place of a header. */
int recording_add_record(struct recording *recording, const struct perf_event_header *header,
			 struct cursor body);

/* Call this once all events and features have been added. */
void recording_settle(struct recording *recording);

/* Sets the configuration's `counters` to the names of the branch counters in an event's samples. */
void recording_counters(const struct recording *recording, const struct recorded_event *event,
			struct sampling_config *sampling_config);

/* Returns a path's build id, or NULL if the recording gives none or more than one. */
const char *recording_build_id(const struct recording *recording, const char *path);
