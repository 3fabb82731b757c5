/* SPDX-License-Identifier: BSD-2-Clause */
/* A whole file's DWARF: its units, their lines and inlined calls, and folded code. */
#include "lib/symbols/lines.h"
#include "tests/fuzz/fuzz.h"

#define LOOKED_UP 64

static void check_row(const struct line_row *row, void *context)
{
	*(size_t *)context += strlen(row->file ?: "");
	require(row->start <= row->end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = open(as_file(data, size), O_RDONLY);
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	CLEANUP(lines_free) struct lines *lines = NULL;
	struct line_frame frames[MAX_LINE_FRAMES];
	static const struct debug_parts no_parts;
	size_t characters = 0;
	GElf_Shdr text;

	if (elf_file_open(fd, &file) < 0 || !elf_file_section(file, ".text", &text))
		return 0;
	lines = lines_open(file, &no_parts);
	if (!lines)
		return 0;

	for (uint64_t i = 0; i < LOOKED_UP; i++) {
		size_t count = lines_at(lines, text.sh_addr + i, frames);
		const struct folding *folding;

		require(count <= MAX_LINE_FRAMES);
		while (count--)
			characters += strlen(frames[count].function ?: "") +
				      strlen(frames[count].file ?: "");
		folding = lines_folding(lines, text.sh_addr + i);
		require(!folding || folding->other_count <= MAX_FOLDED_NAMES);
	}
	lines_visit(lines, text.sh_addr, text.sh_addr + LOOKED_UP, check_row, &characters);
	return 0;
}
