/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the instruction at an address. Code is copied afresh for every trace, and only from
 * executable mappings.
 *
 * Decoded instructions outlive a trace, but are reused only for the very same bytes. An address
 * only picks where to look, so neither a JIT compiler nor another process can make one stale.
 */
#pragma once

#include "machine.h"

#define WINDOW_SIZE 256
#define WINDOW_COUNT 16
#define KNOWN_MAPPINGS 4
#define DECODED_COUNT 512

struct window {
	__u64 start;
	/* An instruction that ends beyond this offset needs lookahead_check_fetch(). */
	__u32 unchecked_size;
	__u32 size; /* of what could be read, which includes an instruction that starts last */
	__u8 bytes[WINDOW_SIZE + sizeof(struct code)];
};

struct decoded {
	struct instruction instruction;
	__u64 bytes[2];
};

struct fetcher {
	__u32 mapping_count;
	struct code_mapping mappings[KNOWN_MAPPINGS];
	struct window windows[WINDOW_COUNT];
	struct decoded decoded[DECODED_COUNT];
};

enum code_kind {
	NOT_CODE,
	FIXED_CODE,
	WRITABLE_CODE,
};

/* Gives the enum code_kind of an address. */
int lookahead_code_kind(struct fetcher *fetcher, __u64 address);

/* Copies the window that holds the address. */
int lookahead_fill_window(struct fetcher *fetcher, __u64 address);

/* Stops the trace unless the window holds the whole instruction, as the thread will find it. */
int lookahead_check_fetch(const struct window *window, const struct memory *memory, __u64 address,
			  __u64 length);

INLINE void fetcher_reset(struct fetcher *fetcher)
{
	fetcher->mapping_count = 0;
	for (__u32 i = 0; i < WINDOW_COUNT; i++)
		fetcher->windows[i].start = 1;
}

INLINE struct window *window_for(struct fetcher *fetcher, __u64 address)
{
	struct window *window = &AT(fetcher->windows, address / WINDOW_SIZE);

	/* One register then holds it, where clang would keep one for each field. */
	OPAQUE(window);
	return window;
}

/* The instruction stays valid until the next fetch. */
INLINE int fetch(struct fetcher *fetcher, const struct machine *machine,
		 const struct instruction **instruction)
{
	__u64 address = machine->slots[SLOT_IP].bits, offset = wrap(address, WINDOW_SIZE);
	const struct window *window = window_for(fetcher, address);
	struct decoded *decoded = &AT(fetcher->decoded, address / 2);
	const __u8 *bytes = &window->bytes[offset];

	if (UNLIKELY(window->start != address - offset)) {
		int stop = lookahead_fill_window(fetcher, address);

		if (stop)
			return stop;
	}

	OPAQUE(decoded);
	if ((decoded->bytes[0] ^ get_word(bytes)) | (decoded->bytes[1] ^ get_word(bytes + 8))) {
		decoded->bytes[0] = get_word(bytes);
		decoded->bytes[1] = get_word(bytes + 8);
		lookahead_decode((const struct code *)bytes, &decoded->instruction);
	}
	*instruction = &decoded->instruction;

	if (UNLIKELY(offset + decoded->instruction.length > window->unchecked_size))
		return lookahead_check_fetch(window, &machine->memory, address,
					     decoded->instruction.length);
	return GO_ON;
}
