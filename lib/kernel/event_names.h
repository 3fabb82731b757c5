/* SPDX-License-Identifier: BSD-2-Clause */
/* Events by the names that perf gives them. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/base.h"

#define TIMER_EVENT "cpu-clock"

/* This event's encoding depends on the PMU, so event_encode leaves `config` to the caller. */
#define TAKEN_BRANCHES_EVENT "taken-branches"

/* Encodes a generic name, a raw event such as r20c4, or any that libpfm4 knows for this CPU. */
int event_encode(const char *name, struct perf_event_attr *attributes);

/* Whether the event is generic or raw, and so does not depend on libpfm4's one CPU model. */
bool event_is_portable(const char *name);
