/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow half of fetch.h: copies code from the process, and checks that it may be run. */
#include "bpf/lookahead/x86/fetch.h"
#include "bpf/lookahead/x86/memory.h"

/* A chunk's copy has this many extra bytes, for an instruction that starts at its last byte. */
#define CHUNK_TAIL 16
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

	mapping = &BOUNDED(fetcher->mappings, fetcher->mapping_count);
	if (!host_find_code(address, mapping))
		return NOT_CODE;
	fetcher->mapping_count++;
	return kind_of(mapping);
}

GLOBAL int lookahead_fill_chunk(struct fetcher *fetcher, __u64 address)
{
	__u64 start = address - address % CHUNK_SIZE, end = start + CHUNK_SIZE;
	int kind = lookahead_code_kind(fetcher, start);
	struct chunk *chunk;
	int stop = GO_ON;

	if (!fetcher || kind == NOT_CODE)
		return LOOKAHEAD_NOT_CODE;

	/* A page's last chunk has its tail on another, which may not be code or resident. */
	chunk = chunk_for(fetcher, start);
	if ((end % SMALLEST_PAGE || lookahead_code_kind(fetcher, end) == kind) &&
	    host_read(chunk->bytes, CHUNK_SIZE + CHUNK_TAIL, start) == GO_ON)
		end += CHUNK_TAIL;
	else
		stop = host_read(chunk->bytes, CHUNK_SIZE, start);
	if (stop)
		return stop;

	chunk->start = start;
	chunk->size = end - start;
	chunk->unchecked_size = kind == WRITABLE_CODE ? 0 : chunk->size;
	return GO_ON;
}

GLOBAL int lookahead_check_fetch(const struct chunk *chunk, const struct memory *memory,
				 __u64 address, __u64 length)
{
	__u64 last = address + length - 1;

	if (!chunk || last - chunk->start >= chunk->size)
		return LOOKAHEAD_UNREADABLE;

	/* A chunk is copied from real memory, so it lacks any store that the trace has made. */
	if (lookahead_was_written(memory, address) ||
	    (line_start(last) != line_start(address) && lookahead_was_written(memory, last)))
		return LOOKAHEAD_CODE_WRITTEN;
	return GO_ON;
}
