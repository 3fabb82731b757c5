/* SPDX-License-Identifier: BSD-2-Clause */
/* A place as the whole fleet knows it: by binary and offset, whatever process it was in. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/profile.h"

struct spot {
	uint64_t binary; /* binary_fleet_id; 0 for none, and the offset is then an address */
	uint64_t offset;
	uint8_t kind; /* its flags times 8, plus its context */
};

#define KIND_FLAGS_SHIFT 3
#define KIND_CONTEXT_MASK 7

/* The same for every copy of a file, wherever it lies. It is never 0. */
uint64_t binary_fleet_id(const struct binary *binary);

/*
 * A row of steps has its offsets' lower halves in arrays, which keeps the server's keys short. The
 * upper half and the kind, which few steps differ in, are the row's "area".
 */
static inline uint64_t spot_area(const struct spot *spot)
{
	return (spot->offset & ~(uint64_t)UINT32_MAX) | spot->kind;
}

static inline struct spot spot_in_area(uint64_t binary, uint64_t area, uint32_t offset)
{
	return (struct spot){ binary, (area & ~(uint64_t)UINT32_MAX) | offset, (uint8_t)area };
}

/* All that an optimizer without callers tells the steps of one route apart by. */
struct flat_step {
	uint32_t from, to, end; /* the offsets' lower halves */
	uint32_t traits;        /* only OPTIMIZER_TRAITS */
};

uint64_t flat_step_id(uint64_t route, const struct flat_step *step);

/*
 * A list of frames is a string of spots. Each leaves out its binary if that is `*binary`, which
 * these two keep up to date.
 */
void put_spot(struct buffer *out, const struct spot *spot, uint64_t *binary);
struct spot take_spot(struct cursor *frames, uint64_t *binary);

/* Whether the kernel chose the periods, so that each process has a mean one of its own. */
bool sampling_config_period_varies(const struct sampling_config *sampling_config);
