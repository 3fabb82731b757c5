/* SPDX-License-Identifier: BSD-2-Clause */
/* Samples over time. They are read from the rows' own totals, so no counts are decoded. */
#pragma once

#include "lib/store/store.h"

enum timeline_key {
	TIMELINE_BY_PROGRAM, /* command name, executable, unit and container */
	TIMELINE_BY_UNIT,    /* unit and container */
};

extern const char *const timeline_key_names[];

struct timeline_window {
	uint64_t start, end, duration;
	uint64_t frequency, period, slowdown;
	uint64_t samples; /* all that the filter takes, scaled to the full rate */
};

struct timeline_series {
	struct digest key;
	char *labels[LABEL_COUNT];
	uint64_t total;
	uint64_t *samples; /* one count for each window */
};

/* Set `by` and `limit`, and zero the rest. */
struct timeline {
	enum timeline_key by;
	size_t limit;
	struct timeline_window *windows; /* in the order in which they were stored */
	size_t window_count;
	struct dict series; /* the `limit` series with the most samples, highest first */
};

void timeline_clear(struct timeline *timeline);
#define AUTO_TIMELINE __attribute__((cleanup(timeline_clear)))

/* `pending` is as for store_read. */
int store_read_timeline(struct store *store, const struct filter *filter,
			const struct profiles *pending, struct timeline *timeline);
