/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A trace's private copy of the process's memory. A line is copied when it is first touched, and
 * stores change only the copy. Each byte is known or unknown.
 */
#pragma once

#include "bpf/lookahead/bits.h"
#include "bpf/lookahead/stalls.h"

/* "Keep tracing": a trace that nothing stops ends as LOOKAHEAD_COMPLETE. */
#define GO_ON LOOKAHEAD_COMPLETE

#define ALL_UNKNOWN 0xff

struct value {
	__u64 bits;
	__u64 unknown; /* a bit for each of the eight bytes */
};

/* A line is one cache line, so copying it touches only memory that the thread is about to use. */
#define LINE_SIZE 64
#define LINE_COUNT 256
#define LINE_BUCKETS 512

/* Accesses move whole words, so one near the end of `bytes` rewrites `address` unchanged. */
struct line {
	__u8 bytes[LINE_SIZE];
	__u64 address;
	__u64 unknown; /* a bit for each byte */
	__u8 next;     /* the next line in the same bucket, or 0 */
	bool written;
};

#define MAX_LOST_RANGES 4

struct address_range {
	__u64 start;
	__u64 end;
};

struct memory {
	__u32 line_count; /* line 0 is never used, and matches no address */
	__u32 lost_count;
	struct stalls stalls;
	/* These ranges were written by string instructions that were too long to follow. */
	struct address_range lost[MAX_LOST_RANGES];
	__u8 buckets[LINE_BUCKETS];
	struct line lines[LINE_COUNT];
};

/* Returns the index of the line that holds the address, or a negated enum lookahead_stop. */
int lookahead_line(struct memory *memory, __u64 address);

/* Makes a range of any length unknown, without reading it. */
int lookahead_lose_range(struct memory *memory, __u64 start, __u64 end);

/* Returns 1 if the trace may have stored to the line that holds the address, and otherwise 0. */
int lookahead_was_written(const struct memory *memory, __u64 address);

INLINE void memory_reset(struct memory *memory)
{
	memory->line_count = 1;
	memory->lost_count = 0;
	stalls_begin(&memory->stalls);
	memory->lines[0].address = 1;
	fill_words(memory->buckets, LINE_BUCKETS / sizeof(__u64), 0);
}

/* Ends a trace by forgetting its newest line and copying that again, which cannot miss the cache.
 */
INLINE void memory_calibrate(struct memory *memory)
{
	struct line *line = &BOUNDED(memory->lines, memory->line_count - 1);
	__u64 address = line->address;

	if (memory->line_count < 2)
		return;

	line->address = memory->lines[0].address;
	memory->stalls.timing = true;
	if (lookahead_line(memory, address) > 0)
		stalls_calibrate(&memory->stalls);
}

INLINE __u64 line_start(__u64 address)
{
	return address & ~(__u64)(LINE_SIZE - 1);
}

INLINE struct value line_load(const struct line *line, __u64 address)
{
	__u64 offset = wrap(address, LINE_SIZE);

	return (struct value){ get_word(&line->bytes[offset]), line->unknown >> offset };
}

INLINE void line_store(struct line *line, __u64 address, __u64 size, struct value value)
{
	__u64 offset = wrap(address, LINE_SIZE);
	__u8 *bytes = &line->bytes[offset];

	put_word(bytes, blend(size_mask(size), value.bits, get_word(bytes)));
	line->unknown = blend(low_bits(size) << offset, value.unknown << offset, line->unknown);
	line->written = true;
}
