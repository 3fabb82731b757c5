/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets a process's anonymous code be named like a file's, from the map that its JIT writes. */
#pragma once

#include "lib/profile/profile.h"

/* Gives each process's anonymous mappings a binary of JIT_PATH. */
void jit_attach(struct profile *profile);

/* Takes it away again where no map was read, as it does the file of a copy that was not proved. */
void jit_detach_unread(struct profile *profile);
