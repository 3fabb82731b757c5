/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What was counted in one process: its records, and the mappings, places and chains that they refer
 * to by row number. NO_ROW means none. A row is always added after those that it refers to.
 */
#pragma once

#include "counters.h"
#include "lib/profile/records.h"
#include "sample.h"
#include "traits.h"

#define HOST_SIZE 72
#define BOOT_ID_SIZE 40

struct mapping {
	struct mapping_key {
		uint64_t start;
		uint64_t end;
		uint64_t offset; /* the file offset of `start` */
		uint64_t binary; /* a row of the profile's binaries; NO_ROW for anonymous code */
	} key;
};

enum place_flag {
	PLACE_RETURN = 1 << 0,   /* a return address, which is named by the call before it */
	PLACE_HIDDEN = 1 << 1,   /* the reader may not see the address */
	PLACE_UNPLACED = 1 << 2, /* `address` holds a file offset, as the address is unknown */
};

struct place {
	struct place_key {
		uint64_t address;
		uint32_t mapping;
		uint16_t context;
		uint16_t flags;
	} key;
};

/* A list of places from the innermost outward. Lists share their outer parts. */
struct chain {
	struct chain_key {
		uint32_t place;
		uint32_t outer;
	} key;
};

/* The texts that describe a process. A label that is unknown is NULL. */
enum label {
	LABEL_COMM,
	LABEL_EXE,
	LABEL_CGROUP,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_THREAD, /* see threads.h */
	LABEL_COUNT,
};

extern const char *const label_names[LABEL_COUNT];
extern const char *const register_names[REGISTER_COUNT];
extern const char *const context_names[CONTEXT_COUNT];
extern const char *const branch_type_names[BRANCH_TYPE_COUNT]; /* NULL for unknown */

/* The one ordinary user who could have ptraced a process. It may be OWNER_NONE or OWNER_UNKNOWN. */
struct owner {
	uint32_t uid;
	uint32_t gid;
};

/* A "process" with this pid is the sum of many. Its start_time and exec_id only tell it apart. */
#define PID_OF_SUM INT32_MIN

struct process {
	struct process_id {
		char host[HOST_SIZE];
		char boot_id[BOOT_ID_SIZE];
		uint64_t start_time;
		int32_t pid;
		uint32_t exec_id;
		/*
		 * A process is counted apart under each of its names, its cgroups and its threads'
		 * names. This is a hash of the first two, or 0 where they are not told apart,
		 * combined with the third by process_with_thread.
		 */
		uint64_t label_set;
	} key;
	uint32_t whole_hash; /* a hash of the key without its label_set; never NO_ROW */
	char *labels[LABEL_COUNT];
	struct owner owner;
	uint32_t uid; /* the effective uid when it was last sampled, or OWNER_UNKNOWN */
	struct counters counters;
	struct dict mappings;
	struct dict places;
	struct dict chains;
	union {
		struct dict records[PROFILE_RECORD_KINDS];
		struct {
			struct dict stacks, steps, registers, function_totals, trace_stops;
		};
	};
	struct dict trace_edges, traces; /* see whole_traces.h */
};

static inline bool process_is_sum(const struct process *process)
{
	return process->key.pid == PID_OF_SUM;
}

/* The process with this id in `processes`, which is added if need be. */
struct process *processes_put(struct dict *processes, const struct process_id *id);

/* A process has one row for each set of labels. This gives the id that all its rows share. */
struct process_id process_whole_id(const struct process *process);

/* Counts distinct processes, however many rows each has. */
uint32_t processes_count(const struct dict *processes);

/* A process across all its rows. One private sample hides all of it, so it has only one owner. */
struct whole_process {
	struct process_id key;
	struct owner owner;
};

/* `owners` is a dict of struct whole_process. owners_find merges its entry with the row's owner. */
void owners_add(struct dict *owners, const struct process *process);
struct owner owners_find(const struct dict *owners, const struct process *process);

/* Makes an empty process that belongs to no profile. */
struct process process_new(void);
void process_clear(struct process *process);
#define AUTO_PROCESS __attribute__((cleanup(process_clear)))

/* Copies the labels and the uid of `seen` to the process, and merges the two owners. */
void process_describe(struct process *process, const struct process *seen);

/* A process that was ever private, or had two owners, stays private. */
void owner_merge(struct owner *into, struct owner seen);

/* Counts a process's rows, as a measure of its memory: each takes some tens of bytes. */
size_t process_items(const struct process *process);

static inline const struct place_key *process_place(const struct process *process, uint32_t number)
{
	return dict_row(&process->places, number);
}

static inline const struct chain_key *process_chain(const struct process *process, uint32_t number)
{
	return number == NO_ROW ? NULL : dict_row(&process->chains, number);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is being declared */
#define CHAIN_FOR_EACH(link, process, chain)                                                       \
	for (const struct chain_key *link = process_chain(process, chain); link;                   \
	     link = process_chain(process, link->outer))
/* NOLINTEND(bugprone-macro-parentheses) */

void counters_add(struct counters *into, const struct counters *counters);
struct counters counters_scaled(struct counters counters, uint64_t weight);
uint64_t counters_mean_period(const struct counters *counters); /* gives 0 if unknown */

/* The counters' names in all outputs. A counter of dropped entries is named by its reason alone. */
extern const char *const counter_names[COUNTER_COUNT];

/* Says, for each counter of lost things other than entries, what was lost. The others are NULL. */
extern const char *const counter_losses[COUNTER_COUNT];
