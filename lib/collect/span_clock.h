/* SPDX-License-Identifier: BSD-2-Clause */
/* Dates one drain's span after another. Lengths are monotonic, so setting the date changes none. */
#pragma once

#include "lib/profile/window.h"

struct span_clock {
	uint64_t began; /* on the monotonic clock, which stops while the machine sleeps */
	uint64_t slept; /* how long the machine had slept between its boot and `began` */
};

struct span_clock span_clock_start(void);

/* Ends the span at `now`, gives the window its times and its gap, and begins the next. */
void span_clock_lap(struct span_clock *clock, uint64_t now, bool sampled, struct window *window);
