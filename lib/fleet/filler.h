/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts the places and frames of an answer's rows into the processes that they are summed into. */
#pragma once

#include "lib/fleet/reading.h"
#include "lib/fleet/spot.h"

/* The number that a binary has in one profile. */
struct held_binary {
	struct held_key {
		uint64_t id;
		struct profile *profile;
	} key;
	uint32_t number;
};

struct filler {
	const struct reading *reading;
	struct dict held;
	struct cursor *row; /* being read, into the next two */
	struct profile *profile;
	struct process *process;
};

/* Where it is false, the answer makes no sense, and its reader is told so. */
bool filler_expect(struct filler *filler, bool holds);

/* The target that a row names; NULL if there is none such. */
const struct target_process *take_target(const struct filler *filler, struct cursor *row);

/* Chooses where this row goes. False if the target is NULL. */
bool filler_aim(struct filler *filler, struct cursor *row, const struct target_process *target);

uint32_t filler_add_place(struct filler *filler, struct spot spot);

/* `binary` is that of the frames which name none. */
uint32_t filler_add_chain(struct filler *filler, struct cursor frames, uint64_t binary);

static inline struct cursor take_frames(struct cursor *row)
{
	return take_cursor(row, take_number(row));
}

int read_fleet_steps(struct filler *filler);
