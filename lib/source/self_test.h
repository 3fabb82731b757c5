/* SPDX-License-Identifier: BSD-2-Clause */
/* That an event opens does not prove that it records: hypervisors and emulators take any. */
#pragma once

#include "lib/source/plan.h"

/*
 * Samples this thread for a moment. True if samples came and none had a branch in it; an event
 * that is too rare to give any proves nothing.
 */
bool self_test_gets_no_entries(const struct plan *plan);
