/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/dwarf_lines.h"

#include <dwarf.h>

#include "lib/symbols/attribution.h"

#define GNU_DISCRIMINATOR 0x2136

struct dwarf_lines {
	struct units *units;
	struct alias_index symbols;
	const char *missing_file;

	/* The last answer, since callers ask in order of address. */
	struct attribution at;
	const struct extent *sequence;
	struct table_rows rows;
};

struct dwarf_lines *dwarf_lines_open(const struct elf_file *file, const struct debug_parts *parts)
{
	struct units *units = units_open(
		file->elf, parts->supplement ? parts->supplement->elf : NULL, &parts->split);
	struct dwarf_lines *lines;

	if (!units)
		return NULL;

	lines = NEW(struct dwarf_lines);
	lines->units = units;
	lines->symbols = alias_index_of(file);
	if (!parts->supplement)
		lines->missing_file = supplement_link_of(file).path;
	return lines;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;

	units_free(lines->units);
	alias_index_clear(&lines->symbols);
	free(lines->rows.items);
	free(lines);
}

static void move_to(struct dwarf_lines *lines, uint64_t address)
{
	struct attribution *at = &lines->at;

	if (address >= at->start && address < at->end)
		return;

	*at = attribution_at(lines->units, &lines->symbols, address);
	if (at->unit && at->unit->lacks_split_part && !lines->missing_file)
		lines->missing_file = split_file_name(&at->unit->die);
	if (!at->sequence || at->sequence == lines->sequence)
		return;

	free(lines->rows.items);
	lines->rows = units_read_sequence(lines->units, at->sequence);
	lines->sequence = at->sequence;
}

static struct line_frame call_site(const struct unit *unit, Dwarf_Die *inlined)
{
	struct line_frame frame = {
		.line = entry_number(inlined, DW_AT_call_line),
		.column = entry_number(inlined, DW_AT_call_column),
		.discriminator = entry_number(inlined, GNU_DISCRIMINATOR),
	};

	if (dwarf_hasattr(inlined, DW_AT_call_file))
		frame.file = line_files_path(&unit->files, entry_number(inlined, DW_AT_call_file));
	return frame;
}

static struct line_frame own_line(const struct dwarf_lines *lines, uint64_t address)
{
	size_t next = lines->at.sequence
			      ? FIRST_FROM(lines->rows.items, lines->rows.count, address + 1)
			      : 0;
	const struct table_row *row = next ? &lines->rows.items[next - 1] : NULL;

	if (!row)
		return (struct line_frame){ 0 };
	return (struct line_frame){
		.file = line_files_path(&lines->at.unit->files, row->file),
		.line = row->line,
		.column = row->column,
		.discriminator = row->discriminator,
	};
}

size_t dwarf_lines_at(struct dwarf_lines *lines, uint64_t address,
		      struct line_frame frames[MAX_LINE_FRAMES])
{
	const struct attribution *at = &lines->at;
	Dwarf_Die scopes[MAX_LINE_FRAMES]; /* from the outermost inward */
	size_t count = 1;

	move_to(lines, address);
	if (!at->unit)
		return 0;

	if (at->function)
		count = unit_scopes_at(at->unit, at->function, address, scopes, LENGTH(scopes));
	for (size_t i = 0; i < count; i++) {
		frames[i] = i ? call_site(at->unit, &scopes[count - i]) : own_line(lines, address);
		frames[i].directory = at->unit->directory;
		if (!at->function)
			continue;
		frames[i].function = entry_function_name(&scopes[count - 1 - i]);
		frames[i].function_line = entry_number(&scopes[count - 1 - i], DW_AT_decl_line);
	}
	return at->function || frames[0].file ? count : 0;
}

const struct folding *dwarf_lines_folding(struct dwarf_lines *lines, uint64_t address)
{
	move_to(lines, address);
	return lines->at.is_folded ? &lines->at.folding : NULL;
}

const char *dwarf_lines_missing_file(const struct dwarf_lines *lines)
{
	return lines->missing_file;
}

/* The rows are copied, because the visitor may look up other addresses. */
static void visit_sequence(const struct dwarf_lines *lines, struct attribution at, uint64_t start,
			   uint64_t end, line_row_visitor *visit, void *context)
{
	size_t first = FIRST_FROM(lines->rows.items, lines->rows.count, start);
	size_t count = FIRST_FROM(lines->rows.items, lines->rows.count, end) - first;
	AUTO_FREE struct table_row *rows = allocate(count + 1, sizeof(*rows));

	memcpy(rows, lines->rows.items + first, count * sizeof(*rows));
	rows[count].address = end;
	for (size_t i = 0; i < count; i++)
		visit(&(struct line_row){ .start = rows[i].address,
					  .end = rows[i + 1].address,
					  .file = line_files_path(&at.unit->files, rows[i].file),
					  .line = rows[i].line,
					  .discriminator = rows[i].discriminator,
					  .statement = rows[i].statement },
		      context);
}

void dwarf_lines_visit(struct dwarf_lines *lines, uint64_t start, uint64_t end,
		       line_row_visitor *visit, void *context)
{
	while (start < end) {
		uint64_t stop;

		move_to(lines, start);
		if (!lines->at.sequence)
			return;
		stop = min(end, lines->at.sequence->end);
		visit_sequence(lines, lines->at, start, stop, visit, context);
		start = stop;
	}
}
