/* SPDX-License-Identifier: BSD-2-Clause */
/* The user and password for a fleet. No message repeats what the file holds. */
#pragma once

#include "lib/base/base.h"

/*
 * Gives USER:PASSWORD, to free, from the file at `path`. With an empty path it is the systemd
 * credential "fleet", or NULL if there is none.
 */
int credentials_read(const char *path, char **result);
