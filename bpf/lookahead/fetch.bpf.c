/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow half of fetch.h. */
#include "fetch.h"
#include "memory.h"

/* Enough for an instruction that starts at the last byte of a window. */
#define WINDOW_TAIL 16
#define SMALLEST_PAGE 4096

GLOBAL int lookahead_is_code(struct fetcher *fetcher, __u64 address)
{
	struct code_mapping *mapping;

	if (!fetcher)
		return 0;

	for (__u32 i = 0; i < KNOWN_MAPPINGS && i < fetcher->mapping_count; i++) {
		mapping = &fetcher->mappings[i];
		if (address - mapping->start < mapping->end - mapping->start)
			return 1;
	}

	mapping = &AT(fetcher->mappings, fetcher->mapping_count);
	if (!lookahead_find_code(address, mapping))
		return 0;
	fetcher->mapping_count++;
	fetcher->writable |= mapping->writable;
	return 1;
}

GLOBAL int lookahead_fill_window(struct fetcher *fetcher, __u64 address)
{
	__u64 start = window_start(address), end = start + WINDOW_SIZE;
	struct window *window;

	if (!fetcher)
		return LOOKAHEAD_INTERNAL;
	if (!lookahead_is_code(fetcher, address))
		return LOOKAHEAD_NOT_CODE;

	/* The tail of a page's last window is on another page, which may not be code or resident.
	 */
	window = window_for(fetcher, address);
	if ((end % SMALLEST_PAGE || lookahead_is_code(fetcher, end)) &&
	    host_read(window->bytes, WINDOW_SIZE + WINDOW_TAIL, start))
		end += WINDOW_TAIL;
	else if (!host_read(window->bytes, WINDOW_SIZE, start))
		return LOOKAHEAD_UNREADABLE;

	window->start = start;
	window->end = end;
	return GO_ON;
}

GLOBAL int lookahead_check_unwritten(const struct memory *memory, __u64 address, __u64 length)
{
	__u64 last = address + length - 1;

	if (lookahead_was_written(memory, address) ||
	    (line_start(last) != line_start(address) && lookahead_was_written(memory, last)))
		return LOOKAHEAD_CODE_WRITTEN;
	return GO_ON;
}
