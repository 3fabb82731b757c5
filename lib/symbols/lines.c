/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/lines.h"

#include "lib/symbols/dwarf_lines.h"
#include "lib/symbols/go_table.h"

struct lines {
	struct dwarf_lines *dwarf; /* either may be NULL */
	struct go_table *go;
};

struct lines *lines_open(const struct elf_file *file, const struct debug_parts *parts)
{
	CLEANUP(lines_free) struct lines *lines = NEW(struct lines);

	lines->dwarf = dwarf_lines_open(file, parts);
	lines->go = go_table_open(file);
	return lines->dwarf || lines->go ? TAKE(lines) : NULL;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;

	dwarf_lines_free(lines->dwarf);
	go_table_free(lines->go);
	free(lines);
}

size_t lines_at(struct lines *lines, uint64_t address, struct line_frame frames[MAX_LINE_FRAMES])
{
	size_t count = lines->go ? go_lines_at(lines->go, address, frames) : 0;

	return count || !lines->dwarf ? count : dwarf_lines_at(lines->dwarf, address, frames);
}

const struct folding *lines_folding(struct lines *lines, uint64_t address)
{
	return lines->dwarf ? dwarf_lines_folding(lines->dwarf, address) : NULL;
}

const char *lines_missing_file(const struct lines *lines)
{
	return lines->dwarf ? dwarf_lines_missing_file(lines->dwarf) : NULL;
}

void lines_visit(struct lines *lines, uint64_t start, uint64_t end, line_row_visitor *visit,
		 void *context)
{
	if (lines->dwarf)
		dwarf_lines_visit(lines->dwarf, start, end, visit, context);
}
