/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the functions at some addresses of an ELF file, or all that it has. */
#pragma once

#include "lib/symbols/elf_file.h"

struct function {
	uint64_t address;
	uint64_t size;
	char *name; /* the linkage name; empty if only its bounds are known */
};

/* Functions in order of address. A zeroed struct is an empty list. */
struct functions {
	struct function *items;
	size_t count;
};

#define AUTO_FUNCTIONS __attribute__((cleanup(functions_clear)))

void functions_clear(struct functions *functions);

/*
 * Returns the innermost function at each address, and the functions nested in those, so that the
 * result answers for every address that it covers. The addresses ascend. Either file may be NULL.
 */
struct functions functions_find(const struct elf_file *code, const struct elf_file *debug,
				const uint64_t *addresses, size_t count);

/* Returns every function of the file. `debug` may be NULL. */
struct functions functions_list(const struct elf_file *code, const struct elf_file *debug);

bool is_mangled(const char *name);

/* Demangles a C++ or Rust name, to free. Any other, or one that would grow absurdly, is copied. */
char *demangle(const char *name);
char *demangle_without_return_type(const char *name);
