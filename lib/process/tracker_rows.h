/* SPDX-License-Identifier: BSD-2-Clause */
/* The rows of a tracker, and how a live one is kept within TRACKER_MEMORY. */
#pragma once

#include "lib/process/tracker.h"

struct pid_row {
	int32_t key;
	struct process_image *newest;
	uint64_t sampled_at; /* 0 unless that was of late */
	size_t size;         /* as last measured */
};

/* Frees the earlier ones too. */
void free_process_images(struct process_image *image);

/* In bytes. Forks that share a space each bear a part of it. */
size_t process_image_size(const struct process_image *image);

void tracker_measure(struct tracker *tracker);

/* If it is full, forgets processes until a quarter of it is free. */
void tracker_make_room(struct tracker *tracker);
