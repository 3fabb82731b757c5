/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for crowded rows, in which a C++ signature would leave room for nothing else. */
#pragma once

#include "lib/profile/profile.h"

/* These are name_function and name_address without parameters and template arguments. */
char *brief_function(const struct location *location);
char *brief_address(const struct location *location);
