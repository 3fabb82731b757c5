/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * That an event opens does not prove that it records: hypervisors and emulators take any, and may
 * then give no branches, or wrong ones.
 */
#pragma once

#include "lib/source/plan.h"

/* The result of a source that can run, but whose branches are not the program's. */
#define WRONG_BRANCHES (-EBADMSG)

/*
 * Samples this thread for a moment while it runs the known program. Fails with -EOPNOTSUPP if
 * samples came and none had a branch in it, and with WRONG_BRANCHES if most of those in the program
 * were wrong. An event that is too rare to give enough samples proves nothing, and so passes.
 *
 * Wrong branches fail only `auto`. Whoever asks for a source gets it, with a warning in the plan:
 * that is how `doctor --verify` examines it, and the way past a trial that misjudges some CPU.
 */
int self_test(const struct sampling *sampling, struct plan *plan);
