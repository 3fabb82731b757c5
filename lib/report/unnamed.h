/* SPDX-License-Identifier: BSD-2-Clause */
/* Where much of a profile's code has no names, and how to get them. */
#pragma once

#include "lib/base/json.h"
#include "lib/profile/profile.h"

/* Lists objects with `share`, `file`, `problem` and `remedy`, the largest share first. */
json *json_of_unnamed(const struct profile *profile);
void print_unnamed(FILE *out, json *list);
