/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions of lib/symbols/lines.h, for a file with DWARF. */
#pragma once

#include "lib/symbols/lines.h"

struct dwarf_lines;

struct dwarf_lines *dwarf_lines_open(const struct elf_file *file, const struct debug_parts *parts);
void dwarf_lines_free(struct dwarf_lines *lines);
size_t dwarf_lines_at(struct dwarf_lines *lines, uint64_t address,
		      struct line_frame frames[MAX_LINE_FRAMES]);
const struct folding *dwarf_lines_folding(struct dwarf_lines *lines, uint64_t address);
const char *dwarf_lines_missing_file(const struct dwarf_lines *lines);
void dwarf_lines_visit(struct dwarf_lines *lines, uint64_t start, uint64_t end,
		       line_row_visitor *visit, void *context);
