/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies lines of the process's memory, and keeps the ranges whose contents were lost. */
#include "bpf/lookahead/memory_copy.h"

/* A bucket holds at most this many lines, so that a search has a bound. */
#define MAX_CHAIN 12

/* Returns the line's index; 0 if it is absent; or -1 if it is absent and its bucket is full. */
INLINE int search(const struct memory *memory, __u64 start)
{
	__u32 index = BOUNDED(memory->buckets, start / LINE_SIZE);

	for (__u32 i = 0; i < MAX_CHAIN; i++) {
		const struct line *line = &BOUNDED(memory->lines, index);

		if (!index || line->address == start)
			return index;
		index = line->next;
	}
	return -1;
}

/* A bit for each byte of a line that lies in the range. */
INLINE __u64 overlap(__u64 line, __u64 start, __u64 end)
{
	__u64 bytes = ~0ULL;

	if (end <= line || start >= line + LINE_SIZE)
		return 0;
	if (start > line)
		bytes <<= start - line;
	if (end < line + LINE_SIZE)
		bytes &= low_bits(end - line);
	return bytes;
}

INLINE __u64 lost_bytes(const struct memory *memory, __u64 line)
{
	__u64 bytes = 0;

	for (__u32 i = 0; i < MAX_LOST_RANGES && i < memory->lost_count; i++)
		bytes |= overlap(line, memory->lost[i].start, memory->lost[i].end);
	return bytes;
}

GLOBAL int lookahead_line(struct memory *memory, __u64 address)
{
	__u64 start = line_start(address), time;
	struct line *line;
	int index, stop;
	__u8 *bucket;

	if (!memory)
		return -LOOKAHEAD_INTERNAL;

	index = search(memory, start);
	if (index > 0)
		return index;
	if (index < 0 || memory->line_count >= LINE_COUNT)
		return -LOOKAHEAD_MEMORY_FULL;

	/* An unreadable line ends the trace, even for a store: the thread may fault there. */
	line = &BOUNDED(memory->lines, memory->line_count);
	stop = host_read_timed(line->bytes, LINE_SIZE, start, memory->stalls.timing, &time);
	if (stop)
		return -stop;
	if (memory->stalls.timing)
		stalls_add(&memory->stalls, time);

	bucket = &BOUNDED(memory->buckets, start / LINE_SIZE);
	line->address = start;
	line->unknown = lost_bytes(memory, start);
	line->written = false;
	line->next = *bucket;
	*bucket = memory->line_count;
	return memory->line_count++;
}

struct loss {
	struct memory *memory;
	struct address_range range;
};

static long lose_in_line(__u32 index, struct loss *loss)
{
	struct line *line = &BOUNDED(loss->memory->lines, index);

	line->unknown |= overlap(line->address, loss->range.start, loss->range.end);
	return LOOP_NEXT;
}

GLOBAL int lookahead_lose_range(struct memory *memory, __u64 start, __u64 end)
{
	struct loss loss = { memory, { start, end } };

	if (!memory)
		return LOOKAHEAD_INTERNAL;
	if (memory->lost_count >= MAX_LOST_RANGES)
		return LOOKAHEAD_MEMORY_FULL;

	BOUNDED(memory->lost, memory->lost_count++) = loss.range;
	bpf_loop(memory->line_count, lose_in_line, &loss, 0);
	return GO_ON;
}

GLOBAL int lookahead_was_written(const struct memory *memory, __u64 address)
{
	int index;

	if (!memory || lost_bytes(memory, line_start(address)))
		return 1;

	index = search(memory, line_start(address));
	return index > 0 && BOUNDED(memory->lines, index).written;
}
