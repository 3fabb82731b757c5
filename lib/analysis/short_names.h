/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Short forms of C++ and Rust names. Return types, parameters, long template arguments and the
 * scopes within arguments go, except for what tells a function from another of the same binary.
 */
#pragma once

#include "lib/profile/binary.h"

/* These give text to free, which is not made printable. Other languages' names stay as they are. */
char *short_name_of_symbol(const struct binary *binary, const struct symbol *symbol);
char *short_name(const char *linkage_name); /* for a name that need not differ from any other */
