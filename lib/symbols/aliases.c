/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/aliases.h"

#include "lib/symbols/functions.h"

struct alias_index alias_index_of(const struct elf_file *file)
{
	GElf_Shdr header = { 0 };
	struct alias_index index = {
		.elf = file->elf,
		.symbols = elf_getdata(elf_file_section(file, ".symtab", &header), NULL),
	};
	GElf_Sym symbol;

	index.names = header.sh_link;
	for (int i = 0; index.symbols && gelf_getsym(index.symbols, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			*APPEND(index.items, index.count) =
				(struct sort_item){ symbol.st_value, i };
	sort_items(index.items, index.count);
	return index;
}

void alias_index_clear(struct alias_index *index)
{
	free(index->items);
	*index = (struct alias_index){ 0 };
}

int alias_order(const char *a, const char *b)
{
	int order = compare_numbers(strspn(a, "_"), strspn(b, "_"));

	return order ?: compare_numbers(strcspn(a, "@"), strcspn(b, "@")) ?: strcmp(a, b);
}

static void insert(struct aliases *aliases, const char *name)
{
	size_t at = aliases->count;

	aliases->count += aliases->count < MAX_ALIASES;
	for (; at && alias_order(name, aliases->names[at - 1]) < 0; at--)
		if (at < MAX_ALIASES)
			aliases->names[at] = aliases->names[at - 1];
	if (at < MAX_ALIASES)
		aliases->names[at] = name;
}

void aliases_at(const struct alias_index *index, uint64_t address, struct aliases *result)
{
	result->count = 0;
	for (size_t i = FIRST_FROM(index->items, index->count, address);
	     i < index->count && index->items[i].key == address; i++) {
		GElf_Sym symbol;
		const char *name = gelf_getsym(index->symbols, (int)index->items[i].row, &symbol)
					   ? elf_strptr(index->elf, index->names, symbol.st_name)
					   : NULL;

		if (name && *name)
			insert(result, name);
	}
}

/* Leaves off a version and a clone's suffix. Rust's older names have pairs of dots within them. */
static char *name_in_source(const char *symbol)
{
	const char *pair = NULL;
	AUTO_FREE char *bare = NULL;

	for (const char *next = symbol; (next = strstr(next, "..")); next += 2)
		pair = next + 2;
	pair = pair ?: symbol;
	bare = must(strndup(symbol, pair - symbol + strcspn(pair, ".@")));
	return demangle(bare);
}

bool same_source_function(const char *a, const char *b)
{
	AUTO_FREE char *one = streq(a, b) ? NULL : name_in_source(a);
	AUTO_FREE char *other = streq(a, b) ? NULL : name_in_source(b);

	return streq(one, other);
}

/* gcc's DWARF has no linkage name for a C++ function that is local to its file, only a plain one.
 */
static bool has_plain_name(const char *symbol, const char *name)
{
	AUTO_FREE char *text = name_in_source(symbol);
	size_t length = strlen(name);

	for (const char *at = text; (at = strstr(at, name)); at++)
		if ((at == text || at[-1] == ':' || at[-1] == ' ') && at[length] &&
		    strchr("(<", at[length]))
			return true;
	return false;
}

bool symbol_is_of(const char *symbol, const char *name)
{
	if (!name || !*name)
		return false;
	if (is_mangled(symbol) && !is_mangled(name))
		return has_plain_name(symbol, name);
	return same_source_function(symbol, name);
}
