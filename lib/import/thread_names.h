/* SPDX-License-Identifier: BSD-2-Clause */
/* What each thread of a recording was called at each time. A new one has its creator's name. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/bytes.h"

/* Starts zeroed. Add all records, then settle, and only then ask. */
struct thread_names {
	struct thread_event *events;
	size_t count;
};

/* Notes the record if it names or creates a thread. `body` follows its header. */
void thread_names_add(struct thread_names *names, const struct perf_event_header *header,
		      struct cursor body, uint64_t time);
void thread_names_settle(struct thread_names *names);

/* Gives COMM_SIZE bytes, or NULL if the name is unknown. */
const char *thread_names_find(const struct thread_names *names, uint32_t thread, uint64_t time);

void thread_names_clear(struct thread_names *names);
