/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds functions by the names that people type. */
#pragma once

#include "lib/analysis/hot.h"

/*
 * Keeps those of hot_functions that have this name. If none has it in full, it may lack scopes,
 * parameters and a compiler's suffix: "area" finds "Box::area() const" and "area.part.0". NULL is
 * the hottest. Fails with the nearest names, and then leaves the dict as it was.
 */
int functions_keep_named(struct dict *functions, const char *name);
