/* SPDX-License-Identifier: BSD-2-Clause */
/* Call frame information in .debug_frame, where compilers put it if no exception needs it. */
#pragma once

#include "lib/dwarf/sections.h"

/* A zeroed struct describes nothing. */
struct debug_frame {
	Dwarf_CFI *cfi;
	uint64_t *starts; /* of the functions that it describes, in order */
	size_t count;

	struct buffer bytes;
	struct dwarf_view view;
};

#define AUTO_DEBUG_FRAME __attribute__((cleanup(debug_frame_clear)))

/* Leaves out 32-bit files, and code that the linker discarded. The result needs no more reads. */
struct debug_frame debug_frame_read(Elf *elf);
void debug_frame_clear(struct debug_frame *frame);
