/* SPDX-License-Identifier: BSD-2-Clause */
/* A place as the whole fleet knows it: by binary and offset, whatever process it was in. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/profile.h"

struct file_place {
	uint64_t binary; /* binary_fleet_id; 0 for none, and the offset is then an address */
	uint64_t offset;
	uint8_t kind; /* the place's flags times 8, plus its context */
};

#define KIND_FLAGS_SHIFT 3
#define KIND_CONTEXT_MASK 7

/* Gives an id that is the same for every copy of a file, wherever it lies. It is never 0. */
uint64_t binary_fleet_id(const struct binary *binary);

/*
 * The arrays in a row of steps hold only the lower halves of offsets, which keeps the server's keys
 * short. The upper half and the kind, in which few steps differ, are called an area.
 */
static inline uint64_t place_area(const struct file_place *file_place)
{
	return (file_place->offset & ~(uint64_t)UINT32_MAX) | file_place->kind;
}

static inline struct file_place place_in_area(uint64_t binary, uint64_t area, uint32_t offset)
{
	return (struct file_place){ binary, (area & ~(uint64_t)UINT32_MAX) | offset,
				    (uint8_t)area };
}

/* What tells apart the steps of one area pair, for an optimizer that does not use callers. */
struct flat_step {
	uint32_t from, to, end; /* the offsets' lower halves */
	uint32_t traits;        /* only OPTIMIZER_TRAITS */
};

uint64_t flat_step_id(uint64_t pair_id, const struct flat_step *step);

/*
 * A list of frames is stored as a string of encoded places. Each leaves out its binary if that is
 * `*binary`, the binary of the one before, which these two functions keep up to date.
 */
void put_file_place(struct buffer *out, const struct file_place *file_place, uint64_t *binary);
struct file_place take_file_place(struct cursor *frames, uint64_t *binary);

/* Whether the kernel chose the periods, so that each process has a mean one of its own. */
bool sampling_config_period_varies(const struct sampling_config *sampling_config);
