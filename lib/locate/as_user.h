/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens only what a process's user could open. This is security-critical: the service can read
 * everything and may not change its user id, so the kernel's permission rules are applied here.
 * Where the mode bits do not decide, as with an access control list, access is refused.
 */
#pragma once

#include "lib/profile/binary.h"

/* Whether the user may read the file that an O_PATH descriptor names. */
bool user_may_read(const struct mapping_process *user, int name, const struct stat *status);

/*
 * Returns an O_PATH descriptor for the path as the user would get it in a chroot to `root`, or -1.
 * The links of /proc count as plain symbolic links. Without `follow`, a link at the end of the path
 * is not followed.
 */
int user_resolve(const struct mapping_process *user, const char *root, const char *path,
		 bool follow);
