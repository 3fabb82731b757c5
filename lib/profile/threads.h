/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The threads of a profile. A process has a row for each name that its threads had, so a thread's
 * counts are all in rows of their own. A name with THREAD_WILDCARD stands for several that were
 * summed. Threads whose names differ only in their numbers are a pool.
 */
#pragma once

#include "lib/profile/detail.h"
#include "lib/profile/profile.h"

/* Describes the row that another thread of the same process would have. NULL is no known thread. */
struct process process_with_thread(const struct process *process, const char *thread);

/* Whether a row's thread is known to have had another name than its process. */
bool thread_is_named(const struct process *process);
bool has_named_threads(const struct profile *profile);

/* Turns a name into its pool's: "pool-1-thread-12" becomes "pool-*-thread-*". */
void thread_name_to_pool(char *name);

/* Whether a filter takes a thread's name. Without a wildcard, only its first 15 bytes count. */
bool thread_matches(const char *thread, const char *wanted);

/* Whether a row that the filter does not take may hold some samples of the wanted threads. */
bool thread_may_hide(const char *thread, const char *wanted);

/* A process under one name and cgroup, with the rows of all its threads. */
struct listed_process {
	struct process_id key;
	struct counters counters;
	const struct process **threads; /* at least one; the most sampled first */
	size_t thread_count;
};

/* Gives a dict of struct listed_process, the most sampled first. */
struct dict list_processes(const struct profile *profile);
void listed_processes_clear(struct dict *listed);
#define AUTO_LISTED __attribute__((cleanup(listed_processes_clear)))

/*
 * Gives the counts of all the threads as those of one process of the same profile. That is the only
 * row there is, or their sum in `scratch`, which must be empty and gets no labels.
 */
const struct process *join_threads(const struct profile *profile,
				   const struct listed_process *listed, struct detail detail,
				   struct process *scratch);

/* The threads of one name, in all processes of one command. */
struct thread_total {
	struct digest key;
	const struct process *process; /* one of the rows */
	struct counters counters;
	uint64_t branch_weight; /* 0 unless the profile has weights */
};

/* Gives a dict of struct thread_total, the most sampled first. */
struct dict thread_totals(const struct profile *profile);
