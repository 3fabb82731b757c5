/* SPDX-License-Identifier: BSD-2-Clause */
/* The user and password for a fleet. No message repeats what the file holds. */
#pragma once

#include "lib/base/base.h"

/*
 * Reads USER:PASSWORD from the file at `path`; the caller frees it. An empty path means the systemd
 * credential "fleet", and the result is NULL if there is none.
 */
int credentials_read(const char *path, char **result);
