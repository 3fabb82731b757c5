/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A progress line on standard error, for work that takes long. A thread keeps it moving, so a stage
 * need not report anything. Until a command calls progress_start, the other calls draw nothing.
 */
#pragma once

#include "lib/base/base.h"

enum progress_place {
	PROGRESS_OWN_LINE,
	PROGRESS_MARGIN, /* at the right edge, leaving the cursor to another program */
};

/* Starts the line. It shows only on a terminal, in the foreground, and after the first second. */
void progress_start(enum progress_place place);

/* Erases the line and ends its thread. This also runs at exit. */
void progress_stop(void);

/* `total` is what the stage's progress_advance calls will add up to, or 0 if that is unknown. */
void progress_stage(uint64_t total, const char *format, ...) PRINTF(2, 3);
void progress_advance(uint64_t amount);

/* Erases the line for a message. Hold flockfile(stderr) until the message is written. */
void progress_erase(void);
