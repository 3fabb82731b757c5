/* SPDX-License-Identifier: BSD-2-Clause */
/* The symbols that share an address: names of one function, or of several that were folded. */
#pragma once

#include "lib/base/sort.h"
#include "lib/symbols/elf_file.h"

#define MAX_ALIASES 64

/* A file's function symbols by address. */
struct alias_index {
	Elf *elf;
	Elf_Data *symbols;
	size_t names;
	struct sort_item *items; /* each has a symbol's address and its number */
	size_t count;
};

struct alias_index alias_index_of(const struct elf_file *file);
void alias_index_clear(struct alias_index *index);

/* The names lie in the file, and are in alias_order. */
struct aliases {
	const char *names[MAX_ALIASES];
	size_t count;
};

/* Gives the best names of the functions that start at the address. */
void aliases_at(const struct alias_index *index, uint64_t address, struct aliases *result);

/* Among aliases, the name that a programmer would have written comes first. */
int alias_order(const char *a, const char *b);

/*
 * Whether two symbols name one function of the source, as those of a constructor's variants do,
 * and those of a function and its clones.
 */
bool same_source_function(const char *a, const char *b);

/* Whether a symbol is that of the function which DWARF calls `name`. */
bool symbol_is_of(const char *symbol, const char *name);
