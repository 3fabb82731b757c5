/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/debug_frame.h"

#include <gelf.h>

/*
 * Descriptions of discarded functions overlap live ones, and libdw believes whichever comes first.
 * It passes over one whose size is 0.
 */
static void sift(struct debug_frame *frame, Elf *elf, bool swapped)
{
	const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
	const size_t width = sizeof(uint64_t);
	Elf_Data data = { .d_buf = frame->bytes.data, .d_size = frame->bytes.size };
	struct code_bounds code = code_bounds_of(elf);
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next; !dwarf_next_cfi(identity, &data, false, at, &next, &entry);
	     at = next) {
		struct cursor body;
		uint64_t start;

		if (dwarf_cfi_cie_p(&entry) || entry.fde.start + 2 * width > entry.fde.end)
			continue;
		body = (struct cursor){ entry.fde.start, width, .swapped = swapped };
		start = take_u64(&body);
		if (code_was_kept(code, start))
			*APPEND(frame->starts, frame->count) = start;
		else
			memset(frame->bytes.data + (body.next - frame->bytes.data), 0, width);
	}
	sort_array(frame->starts, frame->count, sizeof(*frame->starts), address_order);
}

struct debug_frame debug_frame_read(Elf *elf)
{
	struct cursor bytes[DEBUG_SECTION_COUNT] = { 0 }, section;
	struct debug_frame frame = { 0 };
	struct debug_sections sections;

	debug_sections_read(&sections, elf, DEBUG_FOR_FRAMES);
	section = sections.bytes[DEBUG_FRAME];
	if (section.left && gelf_getclass(elf) == ELFCLASS64) {
		put_bytes(&frame.bytes, section.next, section.left);
		sift(&frame, elf, section.swapped);
		bytes[DEBUG_FRAME] = cursor_over(frame.bytes.data, frame.bytes.size);
		frame.view = dwarf_view_open(elf, bytes);
		frame.cfi = dwarf_getcfi(frame.view.dwarf);
	}
	debug_sections_clear(&sections);
	return frame;
}

void debug_frame_clear(struct debug_frame *frame)
{
	dwarf_view_close(&frame->view);
	buffer_clear(&frame->bytes);
	free(frame->starts);
	*frame = (struct debug_frame){ 0 };
}
