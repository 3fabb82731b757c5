/* SPDX-License-Identifier: BSD-2-Clause */
/* A worker that makes one run of bytes, or an error, while its parent's loop goes on. */
#pragma once

#include <sys/types.h>

#include "lib/base/bytes.h"

/* Starts zeroed. */
struct errand {
	pid_t pid; /* 0 while none runs */
	int fd;    /* to wait on */
	struct buffer result;
};

typedef int errand_work(void *context, struct buffer *result);

int errand_start(struct errand *errand, errand_work *work, void *context);

/* For when `fd` is readable. Returns 0 if more is to come, 1 once the result is whole, or the
 * error.
 */
int errand_read(struct errand *errand);

/* Ends it if it still runs, and frees the result. */
void errand_clear(struct errand *errand);
