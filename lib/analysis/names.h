/* SPDX-License-Identifier: BSD-2-Clause */
/* What to call a place, for people. The results are printable, and the caller's to free. */
#pragma once

#include "lib/base/json.h"
#include "lib/profile/profile.h"

/*
 * The demangled name of a location's symbol, or for code that has none, its file and the offset at
 * which its function starts: "gzip@0x4a00". NULL if not even that is known. Not made printable.
 */
char *name_symbol(const struct location *location);

/* As name_symbol; without a symbol "[gzip]"; without a file "[unknown]" or "[kernel]". */
char *name_function(const struct location *location);

/* "deflate+0x1c", "gzip+0x4a10" or "0x7f3a10". */
char *name_address(const struct location *location);

/* As name_address; then " (deflate.c:12)" if that is known. */
char *name_place(const struct location *location);

/* "gzip", "[kernel]", or "" if there is none. */
char *name_binary(const struct location *location);

char *name_process(const struct process *process);

/* One of the location_inlined functions, counting from the innermost. */
char *name_inlined(const struct location *location, size_t index);

/* Adds "symbol", and where they are known "linkage_name" and "lines", to a place's object. */
void json_add_names(json *object, const struct location *location);
