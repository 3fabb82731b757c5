/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Temporary captures and pauses, and who has the branch hardware meanwhile. The hardware has one
 * setting at a time: captures that need the same one share it, and the continuous source steps
 * aside for as long as any capture needs another.
 */
#pragma once

#include "daemon/call.h"

struct captures;

int captures_new(struct daemon *daemon, struct captures **result);
void captures_free(struct captures *captures);

/* The methods. A capture belongs to its call, whose last reply comes when it ends. */
void method_capture(struct call *call, json *parameters);
void method_pause(struct call *call, json *parameters);

/* For a client that has gone. What was captured stays in the history. */
void capture_abandon(struct call *call);

void captures_end_all(struct captures *captures, const char *why);
void captures_drain(struct captures *captures);

/* Suspends or resumes the continuous source, as the present users require. */
void captures_arbitrate(struct captures *captures);

void captures_describe(const struct captures *captures, json *status);
