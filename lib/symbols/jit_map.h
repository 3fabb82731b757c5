/* SPDX-License-Identifier: BSD-2-Clause */
/* perf-PID.map, in which a JIT lists its code: "START SIZE NAME" on each line, in hex. */
#pragma once

#include "lib/symbols/functions.h"

/*
 * The functions at the ascending addresses. Lines carry no time, so one that takes an address from
 * an earlier line is believed only if it lies within the first `*settled` bytes, which were there
 * before the samples; otherwise the address gets no name. `*settled` becomes what was read now.
 * The descriptor is closed.
 */
struct functions jit_map_find(int fd, const uint64_t *addresses, size_t count, uint64_t *settled);
