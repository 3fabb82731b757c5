/* SPDX-License-Identifier: BSD-2-Clause */
/* The BPF object: loading it for one source, and taking turns with it at the two tables. */
#pragma once

#include "lib/base/base.h"
#include "live.h"
#include "table.h"

#define TABLES_MIN_MEMORY (64 * KIB)
#define TABLES_MAX_MEMORY (GENERATIONS * (uint64_t)TABLE_MAX_SIZE)

/* On 64-bit Linux, every address from here on is the kernel's. */
#define KERNEL_START_64 (1ULL << 63)

struct aggregator_settings {
	const char *program;      /* the source's entry program */
	uint64_t memory;          /* the most for both tables together */
	uint64_t records_a_drain; /* about the most that one CPU adds; 0 if unknown */
	uint64_t unwind_memory;
	uint64_t kernel_start;
	uint32_t callers;
	struct source_settings source;
	struct probe_settings probe;
	enum scope scope;
	bool guarded; /* it reads processes' memory, so the device guard must run */
};

#define REPLAY_PROGRAM "replay"

struct aggregator;

int aggregator_open(const struct aggregator_settings *settings, struct aggregator **result);
void aggregator_free(struct aggregator *aggregator);
DEFINE_CLEANUP(struct aggregator *, aggregator_free);

struct bpf_program *aggregator_program(const struct aggregator *aggregator);

/* For the modules that serve a part of the BPF side: the device guard, the probes. */
struct brprof_bpf *aggregator_bpf(const struct aggregator *aggregator);

/* A table that nothing counts into. Offsets in its records are from `base`. */
struct quiet_table {
	const uint8_t *base;
	uint32_t records_at;
	uint32_t records_end;
	const struct counters *unattributed;
};

/*
 * Turns the programs to the other table, and waits until the last of them has left this one.
 * Call aggregator_recycle when it has been read.
 */
int aggregator_swap(struct aggregator *aggregator, struct quiet_table *quiet);
void aggregator_recycle(struct aggregator *aggregator);

/* Readable when a table was filling. Taking the request says whether the current one still is. */
int aggregator_request_fd(const struct aggregator *aggregator);
bool aggregator_take_request(struct aggregator *aggregator);

/* What both tables take. */
uint64_t aggregator_memory(const struct aggregator *aggregator);

/* The share of the current table that is used, from 0 to 1. */
double aggregator_fill(const struct aggregator *aggregator);

/* The sum over all CPUs since loading. */
struct source_stats aggregator_stats(const struct aggregator *aggregator);

/* A probe takes snapshots only while it is armed, which is while its event runs. */
void aggregator_arm(struct aggregator *aggregator, bool armed);

/* For SCOPE_TREE and SCOPE_CGROUP. */
int aggregator_add_member(struct aggregator *aggregator, uint32_t pid, enum membership membership);
int aggregator_set_cgroup(struct aggregator *aggregator, int cgroup_fd);

/* For replay: REPLAY_BATCH samples to fill. */
struct sample *aggregator_batch(struct aggregator *aggregator);

/* Counts the batch from `first` up to `end`, or until a drain is due. Gives where it stopped. */
int aggregator_replay(struct aggregator *aggregator, uint32_t first, uint32_t end);
