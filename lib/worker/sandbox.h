/* SPDX-License-Identifier: BSD-2-Clause */
/* The limits that a worker puts on itself before it handles data that cannot be trusted. */
#pragma once

#include "lib/base/base.h"

/*
 * Gives up every capability for good, and limits CPU time and further memory. With `sealed`, the
 * worker also leaves root's user id, and a seccomp filter leaves it nothing but memory and the
 * descriptors that it already has.
 */
int worker_confine(uint64_t memory, unsigned int cpu_seconds, bool sealed);
