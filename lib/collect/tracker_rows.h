/* SPDX-License-Identifier: BSD-2-Clause */
/* The rows of a tracker, and how a live one is kept within TRACKER_MEMORY. */
#pragma once

#include "lib/collect/tracker.h"

struct pid_row {
	int32_t key;
	struct life *newest;
	uint64_t sampled_at; /* 0 unless that was of late */
	size_t size;         /* as last measured */
};

/* Frees the earlier ones too. */
void free_lives(struct life *life);

/* In bytes. Forks that share a space each bear a part of it. */
size_t life_size(const struct life *life);

void tracker_measure(struct tracker *tracker);

/* If it is full, forgets processes until a quarter of it is free. */
void tracker_make_room(struct tracker *tracker);
