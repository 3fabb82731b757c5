/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Waits longer before each start that follows a failure, as systemd can by itself only from version
 * 254 on. The file that BRPROF_BACKOFF_FILE names counts the starts; without it, nothing waits.
 */
#pragma once

#include "lib/base/base.h"

/* Gives false if SIGTERM or SIGINT came meanwhile. */
bool backoff_wait(void);

/* After a clean stop. */
void backoff_reset(void);
