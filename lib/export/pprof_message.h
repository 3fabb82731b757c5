/* SPDX-License-Identifier: BSD-2-Clause */
/* One pprof profile as it is put together: its tables, in which nothing stands twice. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/profile.h"

struct pprof_message;

/* What each sample says about its process, beside the pid. */
static const enum label pprof_labels[] = { LABEL_COMM, LABEL_THREAD, LABEL_UNIT, LABEL_CONTAINER };

/* Frames with the same digest become one location. */
void pprof_digest_frame(struct digest *key, const struct location *location, bool public);

/* A `public` message has no address, pid or directory, and one location for each function. */
struct pprof_message *pprof_message_new(const struct window *window, bool public);
void pprof_message_free(struct pprof_message *message);
DEFINE_CLEANUP(struct pprof_message *, pprof_message_free);

/* Add all measures before the first sample. Viewers open on the one that has a period. */
void pprof_add_measure(struct pprof_message *message, const char *name, const char *unit);
void pprof_set_period(struct pprof_message *message, size_t measure, uint64_t period);
void pprof_add_comment(struct pprof_message *message, const char *text);

/* Adds a mapping and gives its id. Viewers take the first mapping for the main program. */
uint64_t pprof_add_mapping(struct pprof_message *message, const struct mapping_key *mapping,
			   const struct binary *binary);

/* Starts a sample, whose frames then follow from the innermost. `process` may be NULL. */
void pprof_add_sample(struct pprof_message *message, const struct process *process,
		      const uint64_t *values);
void pprof_add_frame(struct pprof_message *message, const struct process *process,
		     const struct location *location, bool is_outermost);
void pprof_add_marker(struct pprof_message *message, const char *name); /* a frame with no code */

/* Adds a frame that is known only by its function and line. */
void pprof_add_line(struct pprof_message *message, const struct position_frame *frame);

/* The size before compression, which is the one that servers limit. */
size_t pprof_message_size(const struct pprof_message *message);

/* Appends the message to the buffer, gzipped. */
int pprof_message_pack(const struct pprof_message *message, struct buffer *into);
