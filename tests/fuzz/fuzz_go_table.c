/* SPDX-License-Identifier: BSD-2-Clause */
/* A Go program's table of functions, and the unwind rules that are made from it. */
#include "lib/symbols/go_table.h"
#include "lib/unwind/architecture.h"
#include "tests/fuzz/fuzz.h"

static void use_function(const struct go_table *table, const struct go_function *function)
{
	struct line_frame frames[MAX_LINE_FRAMES];
	uint64_t middle = function->address + function->size / 2;
	size_t count = go_lines_at(table, middle, frames);
	struct go_function found;

	require(go_function_at(table, middle, &found) && found.address == function->address);
	require(strlen(function->name) <= 4096);
	for (size_t i = 0; i < count; i++)
		require(strlen(frames[i].function ?: "") + strlen(frames[i].file ?: "") <= 8192);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = open(as_file(data, size), O_RDONLY);
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	CLEANUP(go_table_free) struct go_table *table = NULL;
	CLEANUP(unwind_rows_free) struct unwind_rows *rows = unwind_rows_new();
	struct go_function function;

	/* Each section is then a block of its own, whose bounds the sanitizer knows. */
	if (elf_file_open_unmapped(fd, &file) < 0)
		return 0;

	table = go_table_open(file);
	for (size_t i = 0; table && i < go_function_count(table); i++)
		if (go_function_numbered(table, i, &function))
			use_function(table, &function);
	go_rules_read(file, rows);
	return 0;
}
