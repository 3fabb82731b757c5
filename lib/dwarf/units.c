/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libdw's own search by address needs .debug_aranges, which clang does not write, and walks a whole
 * unit for each address. So units and their functions are indexed here.
 */
#include "lib/dwarf/units.h"

#include <dwarf.h>

#include "lib/base/dict.h"

struct range {
	ptrdiff_t next;
	Dwarf_Addr base, start, end;
};

/*
 * Steps to an entry's next range of addresses, starting from a zeroed one. Ranges in a list count
 * from their unit's base address, which for a split unit is its skeleton's and unknown to libdw.
 */
static bool next_range(const struct unit *unit, Dwarf_Die *entry, struct range *range)
{
	range->next = dwarf_ranges(entry, range->next, &range->base, &range->start, &range->end);
	if (range->next > 1 && !range->base && range->end <= unit->size) {
		range->start += unit->base;
		range->end += unit->base;
	}
	return range->next > 0;
}

static void add_extents(const struct units *units, const struct unit *unit, Dwarf_Die *entry,
			struct extents *extents, uint64_t owner)
{
	for (struct range range = { 0 }; next_range(unit, entry, &range);)
		if (code_was_kept(units->code, range.start) && range.start < range.end)
			*APPEND(extents->items, extents->count) =
				(struct extent){ range.start, range.end, owner };
}

static void add_sequences(struct units *units, uint64_t table)
{
	struct line_program program;
	struct sequence sequence;

	if (!line_program_open(&program, units->sections.bytes[DEBUG_LINE], table))
		return;
	while (line_program_next(&program, &sequence, NULL))
		if (code_was_kept(units->code, sequence.start) && sequence.start < sequence.end)
			*APPEND(units->sequences.items, units->sequences.count) =
				(struct extent){ sequence.start, sequence.end, table,
						 sequence.position };
}

static void add_units(struct units *units)
{
	AUTO_DICT struct dict tables = DICT_OF(struct { uint64_t key; });
	Dwarf_Attribute attribute;
	Dwarf_Die die;

	for (Dwarf_CU *next = NULL;
	     dwarf_get_units(units->view.dwarf, next, &next, NULL, NULL, &die, NULL) == 0;) {
		struct unit *unit;

		if (dwarf_tag(&die) != DW_TAG_compile_unit &&
		    dwarf_tag(&die) != DW_TAG_skeleton_unit)
			continue;

		unit = APPEND(units->items, units->count);
		unit->die = die;
		add_extents(units, unit, &die, &units->extents, units->count - 1);
		if (dwarf_formudata(dwarf_attr(&die, DW_AT_stmt_list, &attribute), &unit->table) ==
		    0)
			dict_add(&tables, &unit->table);
		else
			unit->table = NO_LINE_TABLE;
	}

	FOR_EACH(const uint64_t, table, &tables)
		add_sequences(units, *table);
	extents_sort(&units->extents);
	extents_sort(&units->sequences);
}

struct units *units_open(Elf *elf, Elf *supplement, const struct split_places *places)
{
	struct units *units = NEW(struct units);

	debug_sections_read(&units->sections, elf, DEBUG_FOR_LINES);
	units->view = dwarf_view_open(elf, units->sections.bytes);
	if (!units->view.dwarf || !units->sections.bytes[DEBUG_INFO].left) {
		units_free(units);
		return NULL;
	}

	if (supplement) {
		debug_sections_read(&units->shared_sections, supplement, DEBUG_FOR_LINES);
		units->shared_view = dwarf_view_open(supplement, units->shared_sections.bytes);
		dwarf_setalt(units->view.dwarf, units->shared_view.dwarf);
	}
	units->code = code_bounds_of(elf);
	units->split_units = split_units_new(&units->sections, places);
	add_units(units);
	return units;
}

static void unit_clear(struct unit *unit)
{
	line_files_clear(&unit->files);
	free(unit->functions.items);
	free(unit->definitions);
	free(unit->imports);
}

void units_free(struct units *units)
{
	if (!units)
		return;

	for (size_t i = 0; i < units->count; i++)
		unit_clear(&units->items[i]);
	split_units_free(units->split_units);
	dwarf_view_close(&units->view);
	dwarf_view_close(&units->shared_view);
	debug_sections_clear(&units->sections);
	debug_sections_clear(&units->shared_sections);
	free(units->items);
	free(units->extents.items);
	free(units->sequences.items);
	free(units);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SCOPE_NESTING */
static void add_functions(const struct units *units, struct unit *unit, Dwarf_Die *parent,
			  int depth)
{
	Dwarf_Die die;

	if (depth == MAX_SCOPE_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    !dwarf_hasattr(&die, DW_AT_declaration)) {
			add_extents(units, unit, &die, &unit->functions, unit->definition_count);
			*APPEND(unit->definitions, unit->definition_count) = die;
		}
		if (dwarf_tag(&die) == DW_TAG_imported_unit)
			*APPEND(unit->imports, unit->import_count) = die;
		add_functions(units, unit, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Gives the entry whose children are the unit's functions. Even a skeleton may have some. */
static Dwarf_Die find_root(struct units *units, struct unit *unit)
{
	Dwarf_Addr start, end;
	Dwarf_Die split;

	if (!split_file_name(&unit->die))
		return unit->die;

	unit->lacks_split_part = !split_units_find(units->split_units, &unit->die, &split);
	if (unit->lacks_split_part)
		return unit->die;

	if (dwarf_lowpc(&unit->die, &start) == 0 && dwarf_highpc(&unit->die, &end) == 0) {
		unit->base = start;
		unit->size = end - start;
	}
	return split;
}

struct unit *units_get(struct units *units, uint64_t index)
{
	struct unit *unit = &units->items[index];
	struct line_program program;
	Dwarf_Attribute attribute;

	if (unit->is_read)
		return unit;

	unit->is_read = true;
	unit->directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
	if (line_program_open(&program, units->sections.bytes[DEBUG_LINE], unit->table))
		line_files_read(&unit->files, &program, &units->sections);

	unit->root = find_root(units, unit);
	add_functions(units, unit, &unit->root, 0);
	extents_sort(&unit->functions);
	return unit;
}

const char *units_producer(struct units *units, uint64_t index)
{
	Dwarf_Die *die = &units->items[index].die;

	return entry_text(split_file_name(die) ? &units_get(units, index)->root : die,
			  DW_AT_producer);
}

/* Partial units import each other, so each is read only when it is first met. */
bool unit_defines(const struct units *units, const struct unit *unit,
		  bool (*matches)(const Dwarf_Die *function, const void *context),
		  const void *context)
{
	AUTO_DICT struct dict met = DICT_OF(struct { void *key; });
	__attribute__((cleanup(unit_clear))) struct unit imported = { 0 };

	for (size_t i = 0; i < unit->definition_count; i++)
		if (matches(&unit->definitions[i], context))
			return true;

	for (size_t i = 0; i < unit->import_count + imported.import_count; i++) {
		Dwarf_Die partial = i < unit->import_count
					    ? unit->imports[i]
					    : imported.imports[i - unit->import_count];
		uint32_t known = met.count;

		if (entry_follow(&partial, DW_AT_import) && dict_add(&met, &partial.addr) == known)
			add_functions(units, &imported, &partial, 0);
	}
	for (size_t i = 0; i < imported.definition_count; i++)
		if (matches(&imported.definitions[i], context))
			return true;
	return false;
}

struct table_rows units_read_sequence(const struct units *units, const struct extent *sequence)
{
	struct table_rows rows = { 0 };
	struct line_program program;

	if (line_program_open(&program, units->sections.bytes[DEBUG_LINE], sequence->owner)) {
		line_program_seek(&program, sequence->detail);
		line_program_next(&program, &(struct sequence){ 0 }, &rows);
	}
	return rows;
}

static bool holds(const struct unit *unit, Dwarf_Die *entry, uint64_t address)
{
	for (struct range range = { 0 }; next_range(unit, entry, &range);)
		if (address >= range.start && address < range.end)
			return true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SCOPE_NESTING */
static bool find_inlined(const struct unit *unit, Dwarf_Die *parent, uint64_t address, int depth,
			 Dwarf_Die *inlined)
{
	Dwarf_Die die;

	if (depth == MAX_SCOPE_NESTING || dwarf_child(parent, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && holds(unit, &die, address)) {
			*inlined = die;
			return true;
		}
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram &&
		    find_inlined(unit, &die, address, depth + 1, inlined))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

size_t unit_scopes_at(const struct unit *unit, const Dwarf_Die *function, uint64_t address,
		      Dwarf_Die *scopes, size_t room)
{
	size_t count = 1;

	scopes[0] = *function;
	while (count < room && find_inlined(unit, &scopes[count - 1], address, 0, &scopes[count]))
		count++;
	return count;
}
