/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/lines.h"

#include "lib/symbols/dwarf_lines.h"

struct lines {
	struct dwarf_lines *dwarf;
};

struct lines *lines_open(const struct elf_file *file)
{
	CLEANUP(lines_free) struct lines *lines = NEW(struct lines);

	lines->dwarf = dwarf_lines_open(file);
	return lines->dwarf ? TAKE(lines) : NULL;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;

	dwarf_lines_free(lines->dwarf);
	free(lines);
}

size_t lines_at(struct lines *lines, uint64_t address, struct line_frame frames[MAX_LINE_FRAMES])
{
	return dwarf_lines_at(lines->dwarf, address, frames);
}

void lines_visit(struct lines *lines, uint64_t start, uint64_t end, line_row_visitor *visit,
		 void *context)
{
	dwarf_lines_visit(lines->dwarf, start, end, visit, context);
}
