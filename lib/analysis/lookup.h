/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds functions by the names that people type. */
#pragma once

#include "lib/analysis/hot.h"

/*
 * Keeps the rows of hot_functions that have this name. If none has it in full, the name may lack
 * scopes, parameters and a compiler's suffix: "area" finds "Box::area() const" and "area.part.0". A
 * NULL name keeps the hottest. A failure suggests similar names, and leaves the dict unchanged.
 */
int functions_keep_named(struct dict *functions, const char *name);
