/* SPDX-License-Identifier: BSD-2-Clause */
/* The index of a DWARF package (.dwp), which says where each unit's part of each section lies. */
#pragma once

#include "lib/dwarf/sections.h"

/*
 * Narrows a package's sections to the parts of the unit with this id. Returns false if the package
 * lacks the unit or its index is malformed, which leaves the sections of no use.
 */
bool package_narrow(struct cursor bytes[DEBUG_SECTION_COUNT], uint64_t id);
