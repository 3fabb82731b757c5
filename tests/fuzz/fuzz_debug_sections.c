/* SPDX-License-Identifier: BSD-2-Clause */
/* What is read from an ELF file before libdw sees it: packed sections, .debug_frame and links. */
#include "lib/dwarf/debug_frame.h"
#include "lib/symbols/elf_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = open(as_file(data, size), O_RDONLY);
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	AUTO_DEBUG_FRAME struct debug_frame frame = { 0 };
	char id[2 * ELF_BUILD_ID_MAX_SIZE + 1];
	struct debug_sections sections;
	struct supplement_link link;

	if (elf_file_open_unmapped(fd, &file) < 0)
		return 0;

	debug_sections_read(&sections, file->elf, DEBUG_FOR_LINES);
	debug_sections_clear(&sections);
	frame = debug_frame_read(file->elf);
	for (size_t i = 1; i < frame.count; i++)
		require(frame.starts[i - 1] <= frame.starts[i]);

	link = supplement_link_of(file);
	supplement_id_of(file, id);
	require(strlen(link.path ?: "") < size && !link.path == !*link.id);
	return 0;
}
