/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/functions.h"

#include <lzma.h>

#include "lib/base/bytes.h"
#include "lib/symbols/aliases.h"
#include "lib/symbols/go_table.h"
#include "lib/symbols/plt.h"

#define MAX_NAME_LENGTH 4096
#define MAX_NESTED 1024
#define MINI_DEBUG_LIMIT (128 * MIB) /* bytes for its contents, and again for the xz decoder */
#define PIECE_SIZE (256 * KIB)

DEFINE_CLEANUP(Elf *, elf_end);

/* A function whose name still lies in its file. */
struct candidate {
	uint64_t address;
	uint64_t size;
	const char *name;
};

struct search {
	Elf *tables[3];
	const uint64_t *addresses;
	size_t count;
	struct candidate *best; /* by address; the size is 0 until there is one */
	struct functions found;
	struct functions nested;
	uint64_t *starts; /* the starts of all functions, for functions_list */
	size_t start_count;
};

/* A symbol table's entry. Its name is looked up only for the few symbols that matter. */
struct table_entry {
	GElf_Sym symbol;
	Elf *elf;
	size_t names;
};

typedef void entry_visitor(struct search *search, const struct table_entry *entry);

void functions_clear(struct functions *functions)
{
	for (size_t i = 0; i < functions->count; i++)
		free(functions->items[i].name);
	free(functions->items);
	*functions = (struct functions){ 0 };
}

/*
 * Opens a stripped file's MiniDebugInfo: its symbols, as an xz-compressed ELF file within it. The
 * result lies in `image`. It is NULL if there is none, or if that is damaged or too large.
 */
static Elf *open_mini_debug(const struct elf_file *file, struct buffer *image)
{
	GElf_Shdr header;
	Elf_Data *packed = elf_getdata(elf_file_section(file, ".gnu_debugdata", &header), NULL);
	lzma_stream stream;
	lzma_ret state;

	if (!packed || !packed->d_buf)
		return NULL;
	stream = (lzma_stream){ .next_in = packed->d_buf, .avail_in = packed->d_size };
	state = lzma_stream_decoder(&stream, MINI_DEBUG_LIMIT, 0);
	while (state == LZMA_OK && image->size < MINI_DEBUG_LIMIT) {
		stream.next_out = buffer_reserve(image, PIECE_SIZE);
		stream.avail_out = PIECE_SIZE;
		state = lzma_code(&stream, LZMA_FINISH);
		buffer_commit(image, PIECE_SIZE - stream.avail_out);
	}
	lzma_end(&stream);
	return state == LZMA_STREAM_END ? elf_memory((char *)image->data, image->size) : NULL;
}

/* Whether a symbol may be a function's. Assembly often leaves out the type. */
static bool may_be_code(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

static void visit_file(struct search *search, Elf *elf, entry_visitor *visit)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		struct table_entry entry = { .elf = elf };
		GElf_Shdr header;
		Elf_Data *symbols;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		symbols = elf_getdata(section, NULL);
		entry.names = header.sh_link;
		for (int i = 0; symbols && gelf_getsym(symbols, i, &entry.symbol); i++)
			if (may_be_code(&entry.symbol))
				visit(search, &entry);
	}
}

static void visit_symbols(struct search *search, entry_visitor *visit)
{
	for (size_t i = 0; i < LENGTH(search->tables); i++)
		if (search->tables[i])
			visit_file(search, search->tables[i], visit);
}

/* Returns a symbol's name, except for Arm's symbols such as $x, which only mark code and data. */
static const char *name_of(const struct table_entry *entry)
{
	const char *name = elf_strptr(entry->elf, entry->names, entry->symbol.st_name);

	return name && *name && *name != '$' ? name : NULL;
}

/* Leaves off a version, as in memcpy@GLIBC_2.2.5. */
static char *copy_name(const char *name)
{
	return must(strndup(name, min(strcspn(name, "@"), MAX_NAME_LENGTH)));
}

static bool is_better(const struct candidate *new, const struct candidate *old)
{
	if (!old->size)
		return true;
	if (new->address != old->address)
		return new->address > old->address;
	return alias_order(new->name, old->name) < 0;
}

static void offer_symbol(struct search *search, const struct table_entry *entry)
{
	struct candidate new = { entry->symbol.st_value, entry->symbol.st_size, NULL };

	for (size_t i = FIRST_FROM(search->addresses, search->count, new.address);
	     i < search->count && search->addresses[i] - new.address < new.size; i++) {
		new.name = new.name ?: name_of(entry);
		if (new.name && is_better(&new, &search->best[i]))
			search->best[i] = new;
	}
}

static void offer_bounds(uint64_t address, uint64_t size, void *context)
{
	struct search *search = context;

	for (size_t i = FIRST_FROM(search->addresses, search->count, address);
	     i < search->count && search->addresses[i] - address < size; i++)
		if (!search->best[i].size)
			search->best[i] = (struct candidate){ address, size, "" };
}

/* Go's own names replace its symbols, so that a stripped program has the same as any other. */
static void take_go_functions(struct search *search, const struct elf_file *code)
{
	CLEANUP(go_table_free) struct go_table *table = go_table_open(code);
	struct go_function function = { 0 };

	for (size_t i = 0; table && i < search->count; i++)
		if (go_function_at(table, search->addresses[i], &function))
			search->best[i] = (struct candidate){ function.address, function.size,
							      function.name };
}

static bool has_gaps(const struct search *search)
{
	for (size_t i = 0; i < search->count; i++)
		if (!search->best[i].size)
			return true;
	return false;
}

static int function_order(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return compare_numbers(a->address, b->address) ?: alias_order(a->name, b->name);
}

/* Picks each address's function. A PLT stub beats the frame description that covers all stubs. */
static void keep_best(struct search *search, const struct elf_file *code)
{
	CLEANUP(plt_free) struct plt *plt = code ? plt_new(code) : NULL;
	struct functions *found = &search->found;

	for (size_t i = 0; i < search->count; i++) {
		const struct candidate *best = &search->best[i];
		struct function function = { best->address, best->size, NULL };

		if (!plt || !plt_stub_at(plt, search->addresses[i], &function))
			function.name = best->size ? copy_name(best->name) : NULL;
		if (function.name &&
		    (!found->count || found->items[found->count - 1].address != function.address))
			*APPEND(found->items, found->count) = function;
		else
			free(function.name);
	}
	sort_array(found->items, found->count, sizeof(*found->items), function_order);
}

static int holds_address(const void *key, const void *item)
{
	const struct function *function = item;
	uint64_t address = *(const uint64_t *)key;

	return address < function->address ? -1 : address - function->address >= function->size;
}

/* A symbol with no size is believed only where a frame description starts with it. */
static void offer_inner(struct search *search, const struct table_entry *entry)
{
	const GElf_Sym *symbol = &entry->symbol;
	struct function *outer = bsearch(&symbol->st_value, search->found.items,
					 search->found.count, sizeof(*outer), holds_address);
	const char *name = outer ? name_of(entry) : NULL;

	if (!name)
		return;
	if (symbol->st_value == outer->address && !*outer->name) {
		free(outer->name);
		outer->name = copy_name(name);
	}
	if (symbol->st_value != outer->address && symbol->st_size &&
	    search->nested.count < MAX_NESTED)
		*APPEND(search->nested.items, search->nested.count) =
			(struct function){ symbol->st_value, symbol->st_size, copy_name(name) };
}

struct functions functions_find(const struct elf_file *code, const struct elf_file *debug,
				const uint64_t *addresses, size_t count)
{
	AUTO_FREE struct candidate *best = allocate(count, sizeof(*best));
	AUTO_BUFFER struct buffer image = { 0 };
	CLEANUP(elf_end) Elf *mini = NULL;
	struct search search = { .addresses = addresses, .count = count, .best = best };
	struct functions *found = &search.found;

	search.tables[0] = code ? code->elf : NULL;
	search.tables[1] = debug && debug != code ? debug->elf : NULL;
	visit_symbols(&search, offer_symbol);
	if (code)
		take_go_functions(&search, code);

	if (code && has_gaps(&search) && (mini = open_mini_debug(code, &image))) {
		search.tables[2] = mini;
		visit_file(&search, mini, offer_symbol);
	}
	if (code && has_gaps(&search))
		eh_frame_visit(code, offer_bounds, &search);

	keep_best(&search, code);
	if (found->count)
		visit_symbols(&search, offer_inner);
	for (size_t i = 0; i < search.nested.count; i++)
		*APPEND(found->items, found->count) = search.nested.items[i];
	free(search.nested.items);
	sort_array(found->items, found->count, sizeof(*found->items), function_order);
	return *found;
}

static void add_start(uint64_t address, uint64_t size, void *context)
{
	struct search *search = context;

	if (size)
		*APPEND(search->starts, search->start_count) = address;
}

static void add_symbol_start(struct search *search, const struct table_entry *entry)
{
	add_start(entry->symbol.st_value, entry->symbol.st_size, search);
}

static void add_go_starts(struct search *search, const struct elf_file *code)
{
	CLEANUP(go_table_free) struct go_table *table = go_table_open(code);
	struct go_function function;

	for (size_t i = 0; table && i < go_function_count(table); i++)
		if (go_function_numbered(table, i, &function))
			add_start(function.address, function.size, search);
}

struct functions functions_list(const struct elf_file *code, const struct elf_file *debug)
{
	AUTO_BUFFER struct buffer image = { 0 };
	CLEANUP(elf_end) Elf *mini = open_mini_debug(code, &image);
	CLEANUP(plt_free) struct plt *plt = plt_new(code);
	struct search search = {
		.tables = { code->elf, debug ? debug->elf : NULL, mini },
	};
	AUTO_FREE uint64_t *starts = NULL;
	size_t count = 0;

	visit_symbols(&search, add_symbol_start);
	eh_frame_visit(code, add_start, &search);
	plt_visit(plt, add_start, &search);
	add_go_starts(&search, code);

	starts = search.starts;
	sort_array(starts, search.start_count, sizeof(*starts), address_order);
	for (size_t i = 0; i < search.start_count; i++)
		if (!count || starts[i] != starts[count - 1])
			starts[count++] = starts[i];
	return functions_find(code, debug, starts, count);
}
