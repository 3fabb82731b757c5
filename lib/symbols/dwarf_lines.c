/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/dwarf_lines.h"

#include <dwarf.h>

#include "lib/base/dict.h"
#include "lib/symbols/attribution.h"

#define GNU_DISCRIMINATOR 0x2136
#define GNU_ENTRY_VIEW 0x2138

struct start_line {
	const void *key; /* a function, or one inlined copy of it */
	uint32_t line;
};

struct dwarf_lines {
	struct units *units;
	struct alias_index symbols;
	const char *missing_file;
	struct dict start_lines;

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
	lines->start_lines = DICT_OF(struct start_line);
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
	dict_clear(&lines->start_lines);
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

/* Several rows may share the address of a function's entry, and its view says which is meant. */
static uint32_t line_at_entry(struct dwarf_lines *lines, Dwarf_Die *function)
{
	Dwarf_Addr entry, base, end;
	size_t row;

	if (dwarf_entrypc(function, &entry) != 0 &&
	    dwarf_ranges(function, 0, &base, &entry, &end) <= 0)
		return 0;

	move_to(lines, entry);
	if (!lines->at.sequence)
		return 0;
	row = FIRST_FROM(lines->rows.items, lines->rows.count, entry) +
	      entry_number(function, GNU_ENTRY_VIEW);
	if (row >= lines->rows.count || lines->rows.items[row].address != entry)
		return 0;
	return lines->rows.items[row].line;
}

/* gcc gives a lambda or a coroutine's body no line, but the row at its entry has that line. */
static uint32_t start_line_of(struct dwarf_lines *lines, Dwarf_Die *function, uint64_t address)
{
	uint32_t line = entry_number(function, DW_AT_decl_line);
	struct start_line *known;

	if (line)
		return line;

	known = dict_get(&lines->start_lines, &function->addr);
	if (!known) {
		known = dict_put(&lines->start_lines, &function->addr);
		known->line = line_at_entry(lines, function);
		move_to(lines, address);
	}
	return known->line;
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
		frames[i].function_line = start_line_of(lines, &scopes[count - 1 - i], address);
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
