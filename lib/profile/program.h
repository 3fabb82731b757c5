/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sums of processes. A program is a command name, executable, unit, container, user and owner. So
 * every filter but the pid takes all of a program's processes or none, and so does every viewer.
 * Like a process, a sum has a row for each name of a thread.
 */
#pragma once

#include "lib/profile/profile.h"

/*
 * Describes the sum that a process would be a part of. The result has no counts, and borrows the
 * process's labels. A process that is a sum already is described as it is.
 */
struct process program_of(const struct process *process);

/*
 * Gives the key that an offset in one of the profile's binaries has as a place of a sum, and adds
 * its mapping. A sum has no load address, so the file lies where its program headers put it.
 * `place` gives the context and flags.
 */
struct place_key program_place(struct process *sum, const struct profile *profile, uint32_t binary,
			       uint64_t offset, struct place_key place);
