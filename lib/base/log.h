/* SPDX-License-Identifier: BSD-2-Clause */
/* Messages for people: one line each, on standard error or, in a service, in the journal. */
#pragma once

#include <syslog.h>

#include "lib/base/base.h"

/* Debug lines appear when BRPROF_DEBUG is set. */
void log_line(int priority, const char *format, ...) PRINTF(2, 3);
bool log_debugging(void);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)

/* Reports a function's negative result, and gives the exit status for it. */
int log_failure(int error);

/* From now on, writes to the journal directly if that is where standard error leads. */
void log_prefer_journal(void);

/* Goes back to standard error. A worker calls this, as it has closed the journal's socket. */
void log_to_stderr(void);
