/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The subject is a forked child that runs the known program on one CPU, and is the only process
 * that a verification samples. It waits for requests, and dies with its parent.
 */
#pragma once

#include "lib/base/base.h"

struct subject {
	pid_t pid;
	int cpu;
	int channel;
	clockid_t cpu_clock;
	volatile uint64_t *rounds; /* shared with the child: how many it is to run at a time */
};

#define AUTO_SUBJECT __attribute__((cleanup(subject_end)))

/* `subject` starts zeroed. */
int subject_start(struct subject *subject, int cpu);
void subject_end(struct subject *subject);

/* Between these two calls, the subject runs nothing but the known program. */
int subject_spin(struct subject *subject);
int subject_rest(struct subject *subject);

bool subject_is_alive(const struct subject *subject);
uint64_t subject_cpu_time(const struct subject *subject);

struct slice {
	double round_time; /* in nanoseconds of wall time, which include interrupts */
	bool preempted;
};

/* Has the subject run the known program for two milliseconds. */
int subject_time_slice(struct subject *subject, struct slice *slice);

/* Has the subject answer at once. From the subject's CPU, that takes two context switches. */
int subject_echo(struct subject *subject);

/* Confines a process, or this thread if `pid` is 0, to the subject's CPU. */
int subject_share_cpu(const struct subject *subject, pid_t pid);
