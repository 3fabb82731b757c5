/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Temporary captures and pauses, and who has the branch hardware meanwhile. The hardware has one
 * setting at a time: captures that need the same one share it, and the continuous source steps
 * aside for as long as any capture needs another.
 */
#pragma once

#include "daemon/config/config.h"
#include "daemon/sampling/loader.h"
#include "lib/naming/namer.h"

struct captures;

/* Hears how a capture goes: either `failed`, or `started` and then `ended`. */
struct capture_listener {
	void (*failed)(int error, void *context);
	void (*started)(const struct collector *collector, void *context);
	void (*ended)(const struct collector *collector, const char *why,
		      const struct counters *counters, void *context);
};

struct capture_request {
	struct collector_settings collector; /* only `sampling` and `target.pid` are the client's */
	uint64_t duration;
	uint32_t uid; /* for the log */
	const struct capture_listener *listener;
	void *context;
};

#define CAPTURE_MEMORY (8 * MIB)

/* The options of a struct capture_request, beside sampling_options and counting_options. */
extern const struct option_spec capture_options[];

/* Captures add their cost to `effort`, and hand their profiles to the namer. */
int captures_new(sd_event *loop, const struct config *config, struct loader *loader,
		 struct namer *namer, struct effort *effort, struct captures **result);
void captures_free(struct captures *captures);

/* If this fails, the listener is not called. -EBUSY means that a later try may work. */
int captures_begin(struct captures *captures, struct capture_request *request);

/* Ends the capture with this context, if any, and tells no listener. Its counts are kept. */
void captures_cancel(struct captures *captures, const void *context);

void captures_end_all(struct captures *captures, const char *why);
void captures_drain(struct captures *captures);

/* Ends all captures, and suspends the continuous collector for this long. 0 resumes it. */
void captures_pause(struct captures *captures, uint64_t duration);

/* Names the collector that gives way to captures and pauses. It may be NULL. */
void captures_set_continuous(struct captures *captures, struct collector *continuous);

unsigned int captures_count(const struct captures *captures);
bool captures_paused(const struct captures *captures);
