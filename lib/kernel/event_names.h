/* SPDX-License-Identifier: BSD-2-Clause */
/* Events by the names that perf gives them. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/base.h"

#define TIMER_EVENT "cpu-clock"

/* Its encoding depends on the PMU, so event_encode leaves `config` for the caller to fill. */
#define TAKEN_BRANCHES_EVENT "taken-branches"

/* A generic name, a raw event such as r20c4, or any that libpfm4 knows for this CPU. */
int event_encode(const char *name, struct perf_event_attr *attributes);

/* Whether it is generic or raw, and so does not rest on libpfm4's idea of the one CPU model. */
bool event_is_portable(const char *name);
