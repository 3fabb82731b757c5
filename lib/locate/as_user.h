/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens only what a process's user could open. The service may not change its user id, and can read
 * everything, so the kernel's rules are applied here. Where that takes more than the mode bits say,
 * as with an access control list, the answer is no.
 */
#pragma once

#include <sys/stat.h>

#include "lib/profile/binary.h"

/* Whether the user may read the file that an O_PATH descriptor names. */
bool user_may_read(const struct mapping_process *user, int name, const struct stat *status);

/*
 * An O_PATH descriptor for the path, or -1, as the user would get it in a chroot to `root`. The
 * links of /proc have no magic here. Without `follow`, a last part that is a link stays one.
 */
int user_resolve(const struct mapping_process *user, const char *root, const char *path,
		 bool follow);
