/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What was counted in one process. Its parts refer to each other by row number, and NO_ROW means
 * none. A part is always added after those it refers to.
 */
#pragma once

#include "counters.h"
#include "lib/base/dict.h"
#include "sample.h"
#include "traits.h"

#define HOST_SIZE 72
#define BOOT_ID_SIZE 40

struct mapping {
	struct mapping_key {
		uint64_t start;
		uint64_t end;
		uint64_t offset; /* of `start` in the file */
		uint64_t binary; /* in the profile; NO_ROW for anonymous code */
	} key;
};

enum place_flag {
	PLACE_RETURN = 1 << 0,   /* a return address, which is named by the call before it */
	PLACE_HIDDEN = 1 << 1,   /* the reader may not see the address */
	PLACE_UNPLACED = 1 << 2, /* its address is unknown, and that field holds its offset */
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

enum stack_flag {
	STACK_CUT = 1 << 0, /* it has more frames than these */
};

struct stack {
	struct stack_key {
		uint32_t frames; /* a chain */
		uint32_t flags;
	} key;
	uint64_t samples;
	uint64_t branches;
	uint64_t mispredicted;
	uint64_t predicted;
	uint64_t cycles;
};

/* A taken branch, and the straight run after it if that is known. */
struct step {
	struct step_key {
		uint32_t from;
		uint32_t to;
		uint32_t next_from;
		uint32_t callers; /* a chain, as is the next */
		uint32_t range_callers;
		uint32_t traits;
	} key;
	uint64_t count;
	uint64_t cycles;
	uint64_t range_cycles;
};

/* One of the PMU's registers, over the samples of one instruction. */
struct register_values {
	struct register_key {
		uint32_t place;
		uint32_t number;
	} key;
	struct register_summary summary;
};

/* Each is NULL if it is unknown. */
enum label {
	LABEL_COMM,
	LABEL_EXE,
	LABEL_CGROUP,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_COUNT,
};

extern const char *const label_names[LABEL_COUNT];
extern const char *const register_names[REGISTER_COUNT];
extern const char *const context_names[CONTEXT_COUNT];
extern const char *const branch_type_names[BRANCH_TYPE_COUNT]; /* NULL for unknown */

/* The one ordinary user who could have ptraced a process, or OWNER_NONE or OWNER_UNKNOWN. */
struct owner {
	uint32_t uid;
	uint32_t gid;
};

/* In a fleet's profile, a "process" is the sum of many, and its exec_id only tells it apart. */
#define PID_OF_SUM INT32_MIN

struct process {
	struct process_id {
		char host[HOST_SIZE];
		char boot_id[BOOT_ID_SIZE];
		uint64_t start_time;
		int32_t pid;
		uint32_t exec_id;
		/*
		 * A process that renames itself or moves to another cgroup is counted apart under
		 * each name and cgroup. This is a hash of the two, or 0 where they are not told
		 * apart.
		 */
		uint64_t label_set;
	} key;
	uint32_t whole_hash; /* of the key without its label_set; never NO_ROW */
	char *labels[LABEL_COUNT];
	struct owner owner;
	uint32_t uid; /* effective, when last sampled; or OWNER_UNKNOWN */
	struct counters counters;
	struct dict mappings;
	struct dict places;
	struct dict chains;
	struct dict stacks;
	struct dict steps;
	struct dict registers;
};

/* The process with this id in `processes`, which is added if need be. */
struct process *processes_put(struct dict *processes, const struct process_id *id);

/* What the rows of one process, one for each set of labels, have in common. */
struct process_id process_whole_id(const struct process *process);

/* How many processes the rows are of. */
uint32_t processes_count(const struct dict *processes);

/* One private sample hides all of a process, so its owner is merged over all its rows. */
struct whole_process {
	struct process_id key;
	struct owner owner;
};

/* `owners` is a dict of struct whole_process. Finding merges what it has with the row's owner. */
void owners_add(struct dict *owners, const struct process *process);
struct owner owners_find(const struct dict *owners, const struct process *process);

void process_clear(struct process *process);

/* Takes over the labels that `seen` has, and merges its owner. */
void process_describe(struct process *process, const struct process *seen);

/* A process that was ever private, or had two owners, stays private. */
void owner_merge(struct owner *into, struct owner seen);

void process_add_stack(struct process *process, const struct stack *stack);
void process_add_step(struct process *process, const struct step *step);
void process_add_register(struct process *process, const struct register_values *values);

/* A measure of its memory: each item takes some tens of bytes. */
static inline size_t process_items(const struct process *process)
{
	return (size_t)process->mappings.count + process->places.count + process->chains.count +
	       process->stacks.count + process->steps.count + process->registers.count;
}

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
uint64_t counters_mean_period(const struct counters *counters); /* 0 if unknown */

/* As outputs name them; the drops by their reason alone. */
extern const char *const counter_names[COUNTER_COUNT];

/* For the counters of things that were lost, other than entries, what those things are. */
extern const char *const counter_losses[COUNTER_COUNT];
