/* SPDX-License-Identifier: BSD-2-Clause */
/* What samples stand for: CPU time, or else a number of events. */
#pragma once

#include "lib/profile/window.h"

bool recipe_weighs_time(const struct recipe *recipe);

/* In nanoseconds or in events; 0 if it is unknown. */
uint64_t books_weight(const struct books *books, const struct recipe *recipe);
