/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens collectors without holding up the loop: the verifier takes a good part of a second. It uses
 * a thread, as a worker could not hand over its mappings, and loads one collector at a time.
 */
#pragma once

#include "lib/collect/collector.h"

struct loader;

/* A request for a collector. It belongs to the caller, who fills in all but `next`. */
struct load {
	struct collector_settings settings;

	/* Runs on the loop, and takes over the collector, which is NULL after a failure. */
	void (*loaded)(struct collector *collector, int result, void *context);
	void *context;
	struct load *next;
};

int loader_new(sd_event *loop, struct loader **result);

/* Waits for the thread. Loads that are left are forgotten. */
void loader_free(struct loader *loader);

void loader_submit(struct loader *loader, struct load *load);

/* Makes sure that `loaded` is not called. The load need not have been submitted. */
void loader_cancel(struct loader *loader, struct load *load);
