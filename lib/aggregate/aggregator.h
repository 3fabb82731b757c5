/* SPDX-License-Identifier: BSD-2-Clause */
/* The two counting tables: BPF counts into one of them while user space reads the other. */
#pragma once

#include "lib/kernel/programs.h"

#define TABLES_MIN_MEMORY (64 * KIB)
#define TABLES_MAX_MEMORY (GENERATIONS * (uint64_t)TABLE_MAX_SIZE)

/* On 64-bit Linux, every address from here on is the kernel's. */
#define KERNEL_START_64 (1ULL << 63)

struct aggregator;

/* Sizes the tables, and loads the programs that count into them. */
int aggregator_open(const struct program_settings *settings, struct aggregator **result);
void aggregator_free(struct aggregator *aggregator);
DEFINE_CLEANUP(struct aggregator *, aggregator_free);

const struct programs *aggregator_programs(const struct aggregator *aggregator);

/* A table that nothing counts into. Offsets in its records are from `base`. */
struct quiet_table {
	const uint8_t *base;
	uint32_t records_at;
	uint32_t records_end;
	const struct counters *unattributed;
};

/*
 * Switches BPF to the other table, waits until no program uses the old one, and returns that as
 * `quiet`. Call aggregator_recycle when it has been read.
 */
int aggregator_swap(struct aggregator *aggregator, struct quiet_table *quiet);
void aggregator_recycle(struct aggregator *aggregator);

/*
 * The descriptor is readable when BPF has asked for an early drain. Taking the request returns
 * whether the current table still needs one.
 */
int aggregator_request_fd(const struct aggregator *aggregator);
bool aggregator_take_request(struct aggregator *aggregator);

/* The size of both tables together, in bytes. */
uint64_t aggregator_memory(const struct aggregator *aggregator);

/* The share of the current table that is used, from 0 to 1. */
double aggregator_fill(const struct aggregator *aggregator);

/* The source's counters, summed over all CPUs since the programs were loaded. */
struct source_stats aggregator_stats(const struct aggregator *aggregator);

/*
 * The rest is for replay, which does not swap the tables. It names the one that it means, and two
 * threads may each use one. Each table has a batch, with room for REPLAY_BATCH samples.
 */
struct sample *aggregator_batch(struct aggregator *aggregator, uint32_t generation);

/* Counts the batch from `first` up to `end`, or until a drain is due. Returns where it stopped. */
int aggregator_replay(struct aggregator *aggregator, uint32_t generation, uint32_t first,
		      uint32_t end);

struct quiet_table aggregator_table(const struct aggregator *aggregator, uint32_t generation);
void aggregator_empty(struct aggregator *aggregator, uint32_t generation);
