/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the instruction at an address. Code is copied afresh for every trace, and only from
 * executable mappings.
 *
 * Decoded instructions outlive a trace, but are reused only for the very same bytes. An address
 * only picks where to look, so neither a JIT compiler nor another process can make one stale.
 */
#pragma once

#include "bpf/lookahead/x86/machine.h"

#define CHUNK_SIZE 256
#define CHUNK_COUNT 16
#define KNOWN_MAPPINGS 4
#define DECODED_COUNT 512

/* A copy of an aligned piece of the process's code. */
struct chunk {
	__u64 start;
	/* An instruction that ends beyond this offset needs lookahead_check_fetch(). */
	__u32 unchecked_size;
	__u32 size; /* the bytes that could be read, including the chunk's tail */
	__u8 bytes[CHUNK_SIZE + sizeof(struct code)];
};

struct decoded {
	struct instruction instruction;
	__u64 bytes[2];
};

struct fetcher {
	__u32 mapping_count;
	struct code_mapping mappings[KNOWN_MAPPINGS];
	struct chunk chunks[CHUNK_COUNT];
	struct decoded decoded[DECODED_COUNT];
};

enum code_kind {
	NOT_CODE,
	FIXED_CODE,
	WRITABLE_CODE,
};

/* Returns the enum code_kind of an address. */
int lookahead_code_kind(struct fetcher *fetcher, __u64 address);

/* Copies the chunk that holds the address. */
int lookahead_fill_chunk(struct fetcher *fetcher, __u64 address);

/* Stops the trace unless the chunk holds the whole instruction, as the thread will find it. */
int lookahead_check_fetch(const struct chunk *chunk, const struct memory *memory, __u64 address,
			  __u64 length);

INLINE void fetcher_reset(struct fetcher *fetcher)
{
	fetcher->mapping_count = 0;
	for (__u32 i = 0; i < CHUNK_COUNT; i++)
		fetcher->chunks[i].start = 1;
}

INLINE struct chunk *chunk_for(struct fetcher *fetcher, __u64 address)
{
	struct chunk *chunk = &BOUNDED(fetcher->chunks, address / CHUNK_SIZE);

	/*
	 * Once pinned, the pointer takes one register, where clang would keep one for each field.
	 */
	pin(chunk);
	return chunk;
}

/* Fetches the instruction at SLOT_IP, which stays valid until the next fetch. */
INLINE int fetch(struct fetcher *fetcher, const struct machine *machine,
		 const struct instruction **instruction)
{
	__u64 address = machine->slots[SLOT_IP].bits, offset = wrap(address, CHUNK_SIZE);
	const struct chunk *chunk = chunk_for(fetcher, address);
	struct decoded *decoded = &BOUNDED(fetcher->decoded, address / 2);
	const __u8 *bytes = &chunk->bytes[offset];

	if (unlikely(chunk->start != address - offset)) {
		int stop = lookahead_fill_chunk(fetcher, address);

		if (stop)
			return stop;
	}

	pin(decoded);
	if ((decoded->bytes[0] ^ get_word(bytes)) | (decoded->bytes[1] ^ get_word(bytes + 8))) {
		decoded->bytes[0] = get_word(bytes);
		decoded->bytes[1] = get_word(bytes + 8);
		lookahead_decode((const struct code *)bytes, &decoded->instruction);
	}
	*instruction = &decoded->instruction;

	if (unlikely(offset + decoded->instruction.length > chunk->unchecked_size))
		return lookahead_check_fetch(chunk, &machine->memory, address,
					     decoded->instruction.length);
	return GO_ON;
}
