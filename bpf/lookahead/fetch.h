/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the instruction at an address. Code is copied afresh for every trace, and only from
 * executable mappings.
 *
 * Decoded instructions outlive a trace, but are reused only for the very same bytes. An address
 * only picks where to look, so a JIT compiler or another process cannot make one stale.
 */
#pragma once

#include "machine.h"

#define WINDOW_SIZE 256
#define WINDOW_COUNT 16
#define KNOWN_MAPPINGS 4
#define DECODED_COUNT 256

struct window {
	__u64 start;
	__u64 end; /* of what could be read, which includes an instruction that starts last */
	__u8 bytes[WINDOW_SIZE + sizeof(struct code)];
};

struct decoded {
	__u64 bytes[2];
	struct instruction instruction;
};

struct fetcher {
	__u32 mapping_count;
	bool writable; /* the trace has run in a mapping that it could also have stored to */
	struct code_mapping mappings[KNOWN_MAPPINGS];
	struct window windows[WINDOW_COUNT];
	struct decoded decoded[DECODED_COUNT];
};

/* Gives 1 if the address is executable, and otherwise 0. */
int lookahead_is_code(struct fetcher *fetcher, __u64 address);

/* Copies the window that holds the address. */
int lookahead_fill_window(struct fetcher *fetcher, __u64 address);

/* Stops the trace if it has stored near the instruction, whose copy would then be stale. */
int lookahead_check_unwritten(const struct memory *memory, __u64 address, __u64 length);

INLINE void fetcher_reset(struct fetcher *fetcher)
{
	fetcher->mapping_count = 0;
	fetcher->writable = false;
	for (__u32 i = 0; i < WINDOW_COUNT; i++)
		fetcher->windows[i].start = 1;
}

INLINE __u64 window_start(__u64 address)
{
	return address & ~(__u64)(WINDOW_SIZE - 1);
}

INLINE struct window *window_for(struct fetcher *fetcher, __u64 address)
{
	return &AT(fetcher->windows, address / WINDOW_SIZE);
}

/* The instruction stays valid until the next fetch. */
INLINE int fetch(struct fetcher *fetcher, const struct machine *machine,
		 const struct instruction **instruction)
{
	__u64 address = machine->slots[SLOT_IP].bits;
	const struct window *window = window_for(fetcher, address);
	struct decoded *decoded = &AT(fetcher->decoded, address / 2);
	const __u8 *bytes = &window->bytes[wrap(address, WINDOW_SIZE)];

	if (UNLIKELY(window->start != window_start(address))) {
		int stop = lookahead_fill_window(fetcher, address);

		if (stop)
			return stop;
	}

	if ((decoded->bytes[0] ^ get_word(bytes)) | (decoded->bytes[1] ^ get_word(bytes + 8))) {
		decoded->bytes[0] = get_word(bytes);
		decoded->bytes[1] = get_word(bytes + 8);
		lookahead_decode((const struct code *)bytes, &decoded->instruction);
	}
	/* One register then holds its address, where clang would keep one for each field. */
	OPAQUE(decoded);
	*instruction = &decoded->instruction;

	if (UNLIKELY(address + decoded->instruction.length > window->end))
		return LOOKAHEAD_UNREADABLE;
	if (UNLIKELY(fetcher->writable))
		return lookahead_check_unwritten(&machine->memory, address,
						 decoded->instruction.length);
	return GO_ON;
}
