/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A descriptor keeps the mount that it was opened through busy, and makes its umount fail. One that
 * was opened through a private copy of the mount does not. It still keeps the file system itself
 * alive, so it must be closed soon.
 */
#pragma once

#include "lib/profile/binary.h"

/*
 * Returns an O_PATH descriptor for an absolute path that leads to a file of `mapper`, or -1. It is
 * on a mount that is attached nowhere, and the original is in use only within one system call.
 * Where the kernel copies no mount, as without CAP_SYS_ADMIN or for a memfd, it is an ordinary
 * descriptor.
 *
 * Only for forked workers: it enters other mount namespaces, and exits if it cannot return.
 */
int open_on_private_mount(const char *path, const struct mapping_process *mapper);
