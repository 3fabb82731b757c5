/* SPDX-License-Identifier: BSD-2-Clause */
/* The code of a file that .eh_frame leaves out, and rules for it from elsewhere. */
#pragma once

#include "lib/symbols/elf_file.h"
#include "lib/unwind/unwind_rows.h"

/*
 * Adds rows from Go's own table, or else from the instructions themselves. It reads the file, and
 * so must come before cfi_read.
 */
void undescribed_read(const struct elf_file *file, struct unwind_rows *rows);
