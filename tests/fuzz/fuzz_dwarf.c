/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of DWARF that libdw does not parse for us: a line table, and a package's index. */
#include "lib/dwarf/line_program.h"
#include "lib/dwarf/package.h"
#include "tests/fuzz/fuzz.h"

/* The ids of an index of version 2 or 5 begin here. */
#define FIRST_ID 16

static void run_line_table(struct cursor bytes)
{
	struct line_program program, again;
	struct sequence sequence, same;

	if (!line_program_open(&program, bytes, 0))
		return;

	while (line_program_next(&program, &sequence, NULL)) {
		struct table_rows rows = { 0 };

		require(line_program_open(&again, bytes, 0));
		line_program_seek(&again, sequence.position);
		require(line_program_next(&again, &same, &rows) && same.end == sequence.end);
		for (size_t i = 0; i < rows.count && sequence.start < sequence.end; i++)
			require(rows.items[i].address >=
					(i ? rows.items[i - 1].address : sequence.start) &&
				rows.items[i].address <= sequence.end);
		free(rows.items);
	}
}

static void narrow_package(struct cursor bytes)
{
	struct cursor ids = bytes;

	take_bytes(&ids, FIRST_ID);
	for (int i = 0; i < 8; i++) {
		struct cursor sections[DEBUG_SECTION_COUNT];

		for (size_t k = 0; k < LENGTH(sections); k++)
			sections[k] = bytes;
		if (!package_narrow(sections, take_u64(&ids)))
			continue;
		for (size_t k = 0; k < LENGTH(sections); k++)
			require(!sections[k].left ||
				(sections[k].next >= bytes.next &&
				 sections[k].next + sections[k].left <= bytes.next + bytes.left));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	run_line_table(cursor_over(data, size));
	narrow_package(cursor_over(data, size));
	return 0;
}
