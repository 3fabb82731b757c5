/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads call frame information. It may be hostile, so the daemon does this only in a worker. */
#pragma once

#include "lib/dwarf/debug_frame.h"
#include "lib/symbols/elf_file.h"
#include "lib/unwind/unwind_rows.h"

/*
 * Adds rows for all of the file's code, from its .eh_frame and else from `more`, or none if it is
 * for another architecture. The file is closed before the long part of the work, so that one from
 * elf_file_open_unmapped does not keep its device busy.
 *
 * Returns the size of the longest stretch of .text that neither describes.
 */
uint64_t cfi_read(struct elf_file *file, const struct debug_frame *more, struct unwind_rows *rows);
