/* SPDX-License-Identifier: BSD-2-Clause */
/* The truth about a thread's next branches, found by single-stepping it under ptrace. */
#pragma once

#include <lookahead.h>
#include <sample.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether the stopped thread is exactly where the trace began. */
bool stepper_is_at(pid_t pid, const struct lookahead_start *start);

/*
 * Steps until `count` branches are taken or `limit` instructions have run, and gives how many were
 * taken, oldest first. Anything but a step ends it with -1, and leaves a wait status in `status`.
 */
int stepper_follow(pid_t pid, struct entry *entries, int count, int limit, int *status);
