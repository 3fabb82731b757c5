/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets a process's anonymous code be named like a file's, from the map that its JIT writes. */
#pragma once

#include "lib/profile/profile.h"

/* Gives each process's anonymous mappings a binary of JIT_PATH. */
void jit_attach(struct profile *profile);

/*
 * Makes mappings anonymous again if their JIT's map was not read, or if they were suspected copies
 * of a file's code and that was not confirmed.
 */
void jit_detach_unread(struct profile *profile);
