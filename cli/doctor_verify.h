/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof doctor --verify: checks the sources against a program whose branches are known. */
#pragma once

#include "lib/base/base.h"

#define EVERY_SOURCE (-1)

/*
 * Verifies one enum source, or every one that the machine has, and prints the findings. Gives
 * whether some source was verified, and all that were are right.
 */
bool doctor_verify(int source);
