/* SPDX-License-Identifier: BSD-2-Clause */
/* What to call a place, for people. The results are printable, and the caller's to free. */
#pragma once

#include "lib/profile/profile.h"

/* "deflate"; without a symbol "[gzip]"; without a file "[unknown]" or "[kernel]". */
char *name_function(const struct location *location);

/* "deflate+0x1c", "gzip+0x4a10" or "0x7f3a10". */
char *name_place(const struct location *location);

/* "gzip", "[kernel]", or "" if there is none. */
char *name_binary(const struct location *location);

char *name_process(const struct process *process);
