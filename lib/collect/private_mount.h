/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A descriptor keeps the mount that it was opened through busy, and makes its umount fail. One that
 * was opened through a private copy of the mount does not. It still keeps the file system itself
 * alive, so it must be closed soon.
 */
#pragma once

#include "lib/profile/binary.h"

/*
 * Takes over an O_PATH descriptor of a file that the witness reached, and gives one for the same
 * file on a mount that is attached nowhere. Where the kernel copies no mount, as without
 * CAP_SYS_ADMIN or for a memfd, it gives the same descriptor back.
 *
 * Only for forked workers: it enters other mount namespaces, and exits if it cannot return.
 */
int move_to_private_mount(int name, const struct witness *witness);
