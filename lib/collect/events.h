/* SPDX-License-Identifier: BSD-2-Clause */
/* The perf events of a live run: on each CPU, one that samples and one for the side band. */
#pragma once

#include "lib/collect/ring.h"
#include "lib/collect/source.h"

struct events;

/* The side band starts at once, and sampling with events_enable. The plan must outlive them. */
int events_open(const struct plan *plan, int program_fd, struct events **result);
void events_free(struct events *events);

void events_enable(struct events *events, bool enable);

/* Readable when a ring should be read. */
int events_fd(const struct events *events);

/* Takes the side band up to now. */
void events_read(struct events *events, struct notices *notices, uint64_t losses[LOSS_COUNT]);

/*
 * Reopens the events of CPUs that came online, or went and returned, which the kernel does not do.
 * Gives the sum of all that the sampling events ever counted.
 */
uint64_t events_tend(struct events *events, struct notices *notices, uint64_t losses[LOSS_COUNT]);

unsigned int events_cpu_count(const struct events *events);
