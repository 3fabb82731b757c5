/* SPDX-License-Identifier: BSD-2-Clause */
/* Calls a method of the daemon, and waits for the answer. */
#pragma once

#include "lib/varlink/framing.h"

/* A signal handler sets this to end the call that is waiting. */
extern volatile sig_atomic_t varlink_cancelled;

/* Is called with each reply's parameters, which it may read but not keep. */
typedef int reply_visitor(json *parameters, void *context);

/* Whether nothing listens at the path. A daemon that is busy or refuses the caller is not absent.
 */
bool varlink_is_absent(const char *path);

/* Takes over `parameters`. They and `visit` may be NULL. With `more`, there may be many replies. */
int varlink_call(const char *path, const char *method, json *parameters, bool more,
		 reply_visitor *visit, void *context);
