/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/attribution.h"

#include <dwarf.h>

#include "lib/base/dict.h"
#include "lib/symbols/functions.h"

/* Reading a unit takes time, and thousands may claim one small function. */
#define MAX_UNITS_READ 64
#define MAX_ROWS_COMPARED 256
#define NO_SYMBOL SIZE_MAX

/* What it costs that a row lies in another file than its function, or above the declaration. */
#define MISFIT (1ULL << 32)

struct search {
	struct units *units;
	const struct alias_index *symbols;
	uint64_t address;
	struct unit *claimants[MAX_UNITS_READ]; /* read only as far as is needed */
	size_t claimant_count;
	size_t all_claimants;

	struct attribution found;
	const struct extent *piece; /* the function's range of addresses that holds `address` */
	size_t symbol;              /* the function's index in the aliases at the piece's start */
};

static void narrow(struct attribution *found, const struct extent *extent)
{
	found->start = max(found->start, extent->start);
	found->end = min(found->end, extent->end);
}

static void list_claimants(struct search *search)
{
	uint64_t last = UINT64_MAX;

	FOR_EACH_EXTENT_AT(extent, &search->units->extents, search->address)
	{
		narrow(&search->found, extent);
		if (extent->owner == last)
			continue;
		last = extent->owner;
		search->all_claimants++;
		if (search->claimant_count < MAX_UNITS_READ)
			search->claimants[search->claimant_count++] = &search->units->items[last];
	}
}

static struct unit *claimant(const struct search *search, size_t index)
{
	return units_get(search->units, search->claimants[index] - search->units->items);
}

static size_t symbol_of(const struct aliases *aliases, Dwarf_Die *function)
{
	const char *name = entry_function_name(function);

	for (size_t i = 0; i < aliases->count; i++)
		if (symbol_is_of(aliases->names[i], name))
			return i;
	return NO_SYMBOL;
}

/*
 * Takes the function with the best symbol, which is the name that was recorded for the code. The
 * first unit wins among equals, since linkers keep the first copy. Returns true if no other unit
 * could do better.
 */
static bool offer_functions(struct search *search, struct unit *unit)
{
	struct aliases aliases = { .count = 0 };

	FOR_EACH_EXTENT_AT(piece, &unit->functions, search->address)
	{
		Dwarf_Die *function = &unit->definitions[piece->owner];
		size_t symbol;

		aliases_at(search->symbols, piece->start, &aliases);
		symbol = symbol_of(&aliases, function);
		if (search->piece &&
		    (symbol >= search->symbol ||
		     (piece->start < search->piece->start && search->symbol != NO_SYMBOL)))
			continue;
		search->found.unit = unit;
		search->found.function = function;
		search->piece = piece;
		search->symbol = symbol;
	}
	return search->piece &&
	       (search->symbol == 0 || !aliases.count ||
		same_source_function(aliases.names[0], aliases.names[aliases.count - 1]));
}

static void choose_function(struct search *search)
{
	const struct extents *pieces;
	size_t next;

	search->found.unit = claimant(search, 0);
	for (size_t i = 0; i < search->claimant_count; i++)
		if (offer_functions(search, claimant(search, i)) || !search->piece)
			break;

	/* The answer holds up to the start of the next function, which may lie within this one. */
	pieces = &search->found.unit->functions;
	next = FIRST_FROM(pieces->items, pieces->count, search->address + 1);
	if (next < pieces->count)
		search->found.end = min(search->found.end, pieces->items[next].start);
	if (next)
		search->found.start = max(search->found.start, pieces->items[next - 1].start);
	if (search->piece)
		narrow(&search->found, search->piece);
	else if (next)
		search->found.start = max(search->found.start, pieces->items[next - 1].reach);
}

static const char *declaring_file(const struct unit *unit, Dwarf_Die *scope)
{
	Dwarf_Die declaration = *scope;

	if (!entry_seek(&declaration, DW_AT_decl_file))
		return NULL;
	if (declaration.cu != scope->cu)
		return dwarf_decl_file(&declaration);
	return line_files_path(&unit->files, entry_number(&declaration, DW_AT_decl_file));
}

/* Says how far below the function's declaration a row lies. gcc does not place a lambda's. */
static uint64_t distance(const struct unit *unit, Dwarf_Die *function, const struct table_row *row)
{
	const char *file = declaring_file(unit, function);
	const char *row_file = line_files_path(&unit->files, row->file);
	uint32_t line = entry_number(function, DW_AT_decl_line);

	if (!file || !row_file || !line || !row->line)
		return 0;
	if (!streq(base_name(file), base_name(row_file)) || row->line < line)
		return MISFIT;
	return row->line - line;
}

struct fit {
	uint64_t distance;
	struct digest lines;
};

/* Of the rows at one address, the first of a function is its own and the last is the code's. */
static struct fit fit_of(const struct search *search, const struct extent *sequence)
{
	struct table_rows rows = units_read_sequence(search->units, sequence);
	const struct attribution *found = &search->found;
	size_t first = FIRST_FROM(rows.items, rows.count, search->piece->start);
	struct fit fit = { 0 };

	for (size_t i = first; i < min(rows.count, first + MAX_ROWS_COMPARED) &&
			       rows.items[i].address < search->piece->end;
	     i++) {
		const struct table_row *row = &rows.items[i];
		Dwarf_Die scopes[MAX_LINE_FRAMES];
		size_t depth;

		digest_bytes(&fit.lines, (uint32_t[]){ row->file, row->line },
			     2 * sizeof(uint32_t));
		if (i == first)
			fit.distance += distance(found->unit, found->function, row);
		if (i + 1 < rows.count && row[1].address == row->address)
			continue;
		depth = unit_scopes_at(found->unit, found->function, row->address, scopes,
				       LENGTH(scopes));
		fit.distance += distance(found->unit, &scopes[depth - 1], row);
	}
	free(rows.items);
	return fit;
}

/*
 * Nothing links a function to its sequence. Of a unit's sequences at one address, its own is the
 * one whose rows lie closest below the declarations of it and of what it inlined. A tie gives none.
 */
static const struct extent *best_fitting_sequence(const struct search *search)
{
	struct fit best_fit = { UINT64_MAX };
	const struct extent *best = NULL;

	FOR_EACH_EXTENT_AT(sequence, &search->units->sequences, search->address)
	{
		struct fit fit;

		if (sequence->owner != search->found.unit->table)
			continue;
		fit = fit_of(search, sequence);
		if (fit.distance < best_fit.distance) {
			best = sequence;
			best_fit = fit;
		} else if (fit.distance == best_fit.distance &&
			   fit.lines.low != best_fit.lines.low) {
			best = NULL;
		}
	}
	return best;
}

/* lld and mold take a folded function out of its unit, but leave its lines for debuggers. */
static void choose_sequence(struct search *search)
{
	const struct extents *sequences = &search->units->sequences;
	size_t next = FIRST_FROM(sequences->items, sequences->count, search->address + 1);
	struct attribution *found = &search->found;
	size_t all = 0, own = 0;

	FOR_EACH_EXTENT_AT(sequence, sequences, search->address)
	{
		narrow(found, sequence);
		all++;
		if (sequence->owner == found->unit->table && !own++)
			found->sequence = sequence;
	}
	if (next < sequences->count)
		found->end = min(found->end, sequences->items[next].start);
	if (!all)
		found->start = search->address;

	found->is_folded = own > 1 || all > search->all_claimants;
	if (own > 1)
		found->sequence = search->piece ? best_fitting_sequence(search) : NULL;
}

static bool has_symbol(const Dwarf_Die *function, const void *symbol)
{
	const char *name = entry_function_name(function);

	return name && strstr(symbol, name) && symbol_is_of(symbol, name);
}

/* The assembler describes each of a function's names as a function. */
static bool is_defined(const struct search *search, const char *symbol)
{
	for (size_t i = 0; i < search->claimant_count; i++) {
		struct unit *unit = claimant(search, i);

		if (entry_number(&unit->die, DW_AT_language) != DW_LANG_Mips_Assembler &&
		    unit_defines(search->units, unit, has_symbol, symbol))
			return true;
	}
	return false;
}

/*
 * gcc keeps the definition of a function that it folds, unless it does so while linking. LLVM keeps
 * only its symbol, which is telling in C++ and Rust, where programmers make no aliases.
 */
static bool drops_definitions(const struct search *search)
{
	const char *producer = entry_text(&search->found.unit->root, DW_AT_producer);

	return producer && !startswith(producer, "GNU C");
}

/* A symbol with a version is an alias for older programs. */
static bool is_another_function(const struct search *search, const char *own, const char *symbol)
{
	const struct folding *folding = &search->found.folding;

	if (strchr(symbol, '@') || same_source_function(own, symbol))
		return false;
	for (size_t i = 0; i < folding->other_count; i++)
		if (same_source_function(folding->others[i], symbol))
			return false;
	if (is_mangled(own) && is_mangled(symbol) && drops_definitions(search))
		return true;
	return search->found.is_folded || is_defined(search, symbol);
}

static void list_folded(struct search *search)
{
	struct folding *folding = &search->found.folding;
	struct aliases aliases;
	const char *own;

	folding->address = search->piece->start;
	aliases_at(search->symbols, folding->address, &aliases);
	if (!aliases.count)
		return;

	if (search->symbol != NO_SYMBOL)
		folding->symbol = aliases.names[search->symbol];
	own = folding->symbol ?: aliases.names[0];
	for (size_t i = 0; i < aliases.count && folding->other_count < MAX_FOLDED_NAMES; i++)
		if (is_another_function(search, own, aliases.names[i]))
			folding->others[folding->other_count++] = aliases.names[i];
	search->found.is_folded |= folding->other_count > 0;
}

struct attribution attribution_at(struct units *units, const struct alias_index *symbols,
				  uint64_t address)
{
	struct search search = { units, symbols, address, .found.end = UINT64_MAX };

	list_claimants(&search);
	if (!search.claimant_count)
		return (struct attribution){ 0 };

	choose_function(&search);
	choose_sequence(&search);
	if (search.piece)
		list_folded(&search);
	return search.found;
}
