/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Programs copy their code onto anonymous huge pages, at the addresses where it was. The drain
 * makes each suspected copy a binary of its own, which stays only if the memory holds the file's
 * bytes.
 */
#pragma once

#include "lib/profile/profile.h"

bool profile_has_copies(const struct profile *profile);

/* For workers: whether the process still runs, and its copy equals the code in the open file. */
bool copy_is_faithful(const struct binary *binary, int fd);
