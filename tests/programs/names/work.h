/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

typedef void busy_function(long milliseconds);

/* The function of busy.c, under a name that is the same in every build. */
extern busy_function *const busy_entry;
