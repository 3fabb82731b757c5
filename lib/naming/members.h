/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the libraries that were mapped from inside archives binaries of their own. */
#pragma once

#include "lib/profile/profile.h"

/*
 * The drain knows only the archive's file. Once that has its names, each mapping that lies in a
 * member is moved to a binary with the member's path, build id and offsets. `cache` is a name
 * cache.
 */
void members_split(struct profile *profile, const struct dict *cache);
