/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libdw's own search by address needs .debug_aranges, which clang does not write, and walks a whole
 * unit for each address. So units and their functions are indexed here.
 */
#include "lib/symbols/dwarf_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_NESTING 256
#define GNU_DISCRIMINATOR 0x2136

struct extent {
	uint64_t start; /* the first member, for address_order */
	uint64_t end;
	Dwarf_Die die;
};

struct extents {
	struct extent *items;
	size_t count;
};

struct dwarf_lines {
	Dwarf *dwarf;
	struct extents units;
	struct extents functions; /* the functions of one unit: callers ask in order of address */
	const void *indexed_unit;
};

/* Adds the entry's address ranges, except at address 0, where the linker puts discarded code. */
static void add_extents(struct extents *extents, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start && start < end)
			*APPEND(extents->items, extents->count) =
				(struct extent){ start, end, *die };
}

static int holds_address(const void *key, const void *item)
{
	const struct extent *extent = item;
	uint64_t address = *(const uint64_t *)key;

	return address < extent->start ? -1 : address >= extent->end;
}

static Dwarf_Die *die_at(const struct extents *extents, uint64_t address)
{
	struct extent *extent = extents->count ? bsearch(&address, extents->items, extents->count,
							 sizeof(*extent), holds_address)
					       : NULL;

	return extent ? &extent->die : NULL;
}

struct dwarf_lines *dwarf_lines_open(const struct elf_file *file)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	struct dwarf_lines *lines;
	Dwarf_Die die;

	if (!dwarf)
		return NULL;

	lines = NEW(struct dwarf_lines);
	lines->dwarf = dwarf;
	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		add_extents(&lines->units, &die);
	sort_array(lines->units.items, lines->units.count, sizeof(struct extent), address_order);
	return lines;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;

	dwarf_end(lines->dwarf);
	free(lines->units.items);
	free(lines->functions.items);
	free(lines);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void add_functions(struct extents *functions, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_extents(functions, &die);
		add_functions(functions, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* With -gsplit-dwarf the functions are in a file of their own, which libdw finds. */
static void index_unit(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	struct extents *functions = &lines->functions;
	Dwarf_Die split = { 0 };

	if (lines->indexed_unit == unit->addr)
		return;

	lines->indexed_unit = unit->addr;
	free_pointer(&functions->items);
	functions->count = 0;
	dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	add_functions(functions, split.addr ? &split : unit, 0);
	sort_array(functions->items, functions->count, sizeof(struct extent), address_order);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static bool find_inlined(Dwarf_Die *parent, uint64_t address, int depth, Dwarf_Die *inlined)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*inlined = die;
			return true;
		}
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram &&
		    find_inlined(&die, address, depth + 1, inlined))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

static void describe_function(Dwarf_Die *function, struct line_frame *frame)
{
	frame->function =
		text_of(function, DW_AT_linkage_name) ?: text_of(function, DW_AT_MIPS_linkage_name);
	frame->function = frame->function ?: text_of(function, DW_AT_name);
	frame->function_line = number_of(function, DW_AT_decl_line);
}

static struct line_frame call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct line_frame frame = {
		.line = number_of(inlined, DW_AT_call_line),
		.column = number_of(inlined, DW_AT_call_column),
		.discriminator = number_of(inlined, GNU_DISCRIMINATOR),
	};
	Dwarf_Files *files;

	if (dwarf_hasattr(inlined, DW_AT_call_file) && !dwarf_getsrcfiles(unit, &files, NULL))
		frame.file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
	return frame;
}

static struct line_frame own_line(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	struct line_frame frame = { 0 };
	int line = 0, column = 0;

	if (!row)
		return frame;

	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	dwarf_linediscriminator(row, &frame.discriminator);
	frame.file = dwarf_linesrc(row, NULL, NULL);
	frame.line = line;
	frame.column = column;
	return frame;
}

size_t dwarf_lines_at(struct dwarf_lines *lines, uint64_t address,
		      struct line_frame frames[MAX_LINE_FRAMES])
{
	Dwarf_Die *unit = die_at(&lines->units, address), *function;
	Dwarf_Die scopes[MAX_LINE_FRAMES]; /* from the outermost inward */
	size_t count = 1;

	if (!unit)
		return 0;

	index_unit(lines, unit);
	function = die_at(&lines->functions, address);
	if (function)
		scopes[0] = *function;
	while (function && count < MAX_LINE_FRAMES &&
	       find_inlined(&scopes[count - 1], address, 0, &scopes[count]))
		count++;

	for (size_t i = 0; i < count; i++) {
		frames[i] = i ? call_site(unit, &scopes[count - i]) : own_line(unit, address);
		frames[i].directory = text_of(unit, DW_AT_comp_dir);
		if (function)
			describe_function(&scopes[count - 1 - i], &frames[i]);
	}
	return function || frames[0].file ? count : 0;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address;

	return dwarf_lineaddr(dwarf_onesrcline(rows, index), &address) ? UINT64_MAX : address;
}

static size_t first_row_from(Dwarf_Lines *rows, size_t count, uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (row_address(rows, middle) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void dwarf_lines_visit(struct dwarf_lines *lines, uint64_t start, uint64_t end,
		       line_row_visitor *visit, void *context)
{
	Dwarf_Die *unit = die_at(&lines->units, start);
	Dwarf_Lines *rows;
	size_t count;

	if (!unit || dwarf_getsrclines(unit, &rows, &count) != 0)
		return;

	for (size_t i = first_row_from(rows, count, start); row_address(rows, i) < end; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		bool ends_sequence = true, statement = false;
		unsigned int discriminator = 0;
		int line = 0;

		dwarf_linediscriminator(row, &discriminator);
		dwarf_lineendsequence(row, &ends_sequence);
		dwarf_linebeginstatement(row, &statement);
		dwarf_lineno(row, &line);
		if (!ends_sequence)
			visit(&(struct line_row){ row_address(rows, i),
						  min(row_address(rows, i + 1), end),
						  dwarf_linesrc(row, NULL, NULL), line,
						  discriminator, statement },
			      context);
	}
}
