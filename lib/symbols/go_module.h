/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a Go program's description of itself, runtime.firstmoduledata, without any symbol. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/symbols/elf_file.h"

/* The first word of a table gives its format, which is named after the release that began it. */
#define GO_FORMAT_1_18 0xfffffff0
#define GO_FORMAT_1_20 0xfffffff1

struct go_module {
	struct cursor table; /* from the table's header to the end of its section */
	uint64_t text;       /* functions' addresses count from here */
	uint64_t data;       /* the addresses of their trees of inlined calls count from here */
};

bool go_module_find(const struct elf_file *file, struct go_module *module);

/* Gives the bytes from an address to the end of its section; none if the file does not hold it. */
struct cursor go_bytes_at(const struct elf_file *file, uint64_t address);
