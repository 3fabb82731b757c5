/* SPDX-License-Identifier: BSD-2-Clause */
/* Rows as structs, for the files of this folder. */
#pragma once

#include "lib/store/codec.h"
#include "lib/store/sql.h"

/* What window_of needs. The id is the first. */
#define WINDOW_COLUMNS                                                                             \
	"id, host, boot_id, sequence, start_time, end_time, duration, source, reason, mode,"       \
	" predicted, event, filter, depth, callers, frequency, period, cpu_model, counters,"       \
	" capture, slowdown"

struct window window_of(struct store *store, sqlite3_stmt *row);
void read_window_counters(struct store *store, uint64_t id, struct window *window);
void write_window_counters(struct store *store, uint64_t id, struct window window);

/* Whether the window is stored, on its own or within a coarser one. */
bool has_window(struct store *store, const struct window *window);

/* Adds the row of `counts` with this rowid to the process. */
void read_counts(struct store *store, uint64_t id, struct process *process, mapping_finder *find,
		 void *context);
void insert_counts(struct store *store, uint64_t window, uint64_t process_id,
		   const struct process *process, const uint64_t *mapping_ids);

/* The first two give the id. `binary_ids` has those of the profile's binaries. */
uint64_t write_window(struct store *store, const struct profile *profile);
uint64_t write_binary(struct store *store, const struct binary *binary);
void write_counts(struct store *store, uint64_t window, const struct process *process,
		  const uint64_t *binary_ids);

/*
 * Visits each window that the filter takes; captures too, unless it names one. The filter's build
 * id is left to the visitor. A binary keeps its number from one window to the next.
 */
typedef void window_visitor(const struct profile *profile, uint64_t last_sequence, void *context);
int read_each_window(struct store *store, const struct filter *filter, window_visitor *visit,
		     void *context);
