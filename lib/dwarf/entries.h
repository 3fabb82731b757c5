/* SPDX-License-Identifier: BSD-2-Clause */
/* The attributes of debugging information entries, including those that an entry inherits. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/base.h"

/* Replaces an entry by the one that its attribute refers to. False if there is none. */
bool entry_follow(Dwarf_Die *entry, unsigned int attribute);

/* Goes from an entry to the one it is a copy of, and to that one's declaration, until one has it.
 */
bool entry_seek(Dwarf_Die *entry, unsigned int attribute);

/* These read an attribute wherever entry_seek finds it. NULL and 0 mean none. */
const char *entry_text(const Dwarf_Die *entry, unsigned int attribute);
uint32_t entry_number(const Dwarf_Die *entry, unsigned int attribute);

/* A function's linkage name, or else its plain name. */
const char *entry_function_name(const Dwarf_Die *function);
