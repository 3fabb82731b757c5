/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow half of fetch.h. */
#include "fetch.h"
#include "memory.h"

/* Enough for an instruction that starts at the last byte of a window. */
#define WINDOW_TAIL 16
#define SMALLEST_PAGE 4096

INLINE enum code_kind kind_of(const struct code_mapping *mapping)
{
	return mapping->writable ? WRITABLE_CODE : FIXED_CODE;
}

GLOBAL int lookahead_code_kind(struct fetcher *fetcher, __u64 address)
{
	struct code_mapping *mapping;

	if (!fetcher)
		return NOT_CODE;

	for (__u32 i = 0; i < KNOWN_MAPPINGS && i < fetcher->mapping_count; i++) {
		mapping = &fetcher->mappings[i];
		if (address - mapping->start < mapping->end - mapping->start)
			return kind_of(mapping);
	}

	mapping = &AT(fetcher->mappings, fetcher->mapping_count);
	if (!lookahead_find_code(address, mapping))
		return NOT_CODE;
	fetcher->mapping_count++;
	return kind_of(mapping);
}

GLOBAL int lookahead_fill_window(struct fetcher *fetcher, __u64 address)
{
	__u64 start = address - address % WINDOW_SIZE, end = start + WINDOW_SIZE;
	int kind = lookahead_code_kind(fetcher, start);
	struct window *window;

	if (!fetcher || kind == NOT_CODE)
		return LOOKAHEAD_NOT_CODE;

	/* A page's last window has its tail on another, which may not be code or resident. */
	window = window_for(fetcher, start);
	if ((end % SMALLEST_PAGE || lookahead_code_kind(fetcher, end) == kind) &&
	    host_read(window->bytes, WINDOW_SIZE + WINDOW_TAIL, start))
		end += WINDOW_TAIL;
	else if (!host_read(window->bytes, WINDOW_SIZE, start))
		return LOOKAHEAD_UNREADABLE;

	window->start = start;
	window->size = end - start;
	window->unchecked_size = kind == WRITABLE_CODE ? 0 : window->size;
	return GO_ON;
}

GLOBAL int lookahead_check_fetch(const struct window *window, const struct memory *memory,
				 __u64 address, __u64 length)
{
	__u64 last = address + length - 1;

	if (!window || last - window->start >= window->size)
		return LOOKAHEAD_UNREADABLE;

	/* A window does not show the trace's own stores. */
	if (lookahead_was_written(memory, address) ||
	    (line_start(last) != line_start(address) && lookahead_was_written(memory, last)))
		return LOOKAHEAD_CODE_WRITTEN;
	return GO_ON;
}
