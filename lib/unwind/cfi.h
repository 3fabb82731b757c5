/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a file's .eh_frame. The file may be hostile, so the daemon does this only in a worker. */
#pragma once

#include "lib/symbols/elf_file.h"
#include "lib/unwind/unwind_rows.h"

/*
 * Adds rows for all of the file's code, or none if it is for another architecture. The file must
 * come from elf_file_open_unmapped. It is closed before the long part of the work, so that it does
 * not keep its device busy.
 */
void cfi_read(struct elf_file *file, struct unwind_rows *rows);
