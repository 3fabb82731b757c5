/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A file's debug sections as plain bytes, and libdw's view of any set of such bytes. libdw 0.188
 * opens only whole files, in which it finds neither zstd sections nor the units of a package.
 */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/bytes.h"

enum debug_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_CU_INDEX,
	DEBUG_FRAME,
	DEBUG_SECTION_COUNT,
};

enum debug_contents {
	DEBUG_FOR_LINES,
	DEBUG_FOR_SPLIT_UNITS, /* the sections whose names end in .dwo, and a package's index */
	DEBUG_FOR_FRAMES,
};

/* A section that is missing or cannot be unpacked is empty. A zeroed struct has none. */
struct debug_sections {
	Elf *elf;
	struct cursor bytes[DEBUG_SECTION_COUNT];
	void *unpacked[DEBUG_SECTION_COUNT];
};

/* The file must outlast the sections. */
void debug_sections_read(struct debug_sections *sections, Elf *elf, enum debug_contents contents);
void debug_sections_clear(struct debug_sections *sections);

struct dwarf_view {
	struct view_image *image;
	Elf *elf;
	Dwarf *dwarf; /* NULL if the view could not be opened */
};

/*
 * Shows the bytes to libdw as the sections of a file for the same machine as `like`. They are not
 * copied, and must outlast the view. libdw opens no other file for it.
 */
struct dwarf_view dwarf_view_open(Elf *like, const struct cursor bytes[DEBUG_SECTION_COUNT]);
void dwarf_view_close(struct dwarf_view *view);

/* The addresses from a file's first section of code to the end of its last. */
struct code_bounds {
	uint64_t start;
	uint64_t end;
};

struct code_bounds code_bounds_of(Elf *elf);

/*
 * Whether code that is described as starting at this address was kept by the linker. Linkers leave
 * the description of what they discard in place, and give it the address 0, 1, -1 or -2.
 */
static inline bool code_was_kept(struct code_bounds bounds, uint64_t start)
{
	return start > 1 && start >= bounds.start && start < bounds.end;
}
