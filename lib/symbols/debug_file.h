/* SPDX-License-Identifier: BSD-2-Clause */
/* Separate debug files: where they are installed, and whether one belongs to a binary. */
#pragma once

#include "lib/symbols/elf_file.h"

#define DEBUG_PLACES 4

/*
 * Returns the path, to free, of one of the DEBUG_PLACES where a binary's debug file may be. Returns
 * NULL if that place needs a build id or a debuglink that the binary lacks.
 */
char *debug_file_path(int place, const char *binary_path, const char *build_id,
		      const char *debuglink);

bool debug_file_matches(const struct elf_file *debug, const struct elf_file *binary);
