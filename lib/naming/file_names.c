/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/file_names.h"

#include "lib/base/text.h"
#include "lib/symbols/elf_file.h"

/* Bounds on a report's symbols, as a file can nest any number of functions around an offset. */
#define SYMBOLS_AN_OFFSET 8
#define SPARE_SYMBOLS 1024

void file_names_clear(struct file_names *names)
{
	binary_clear(&names->contents);
	free(names->debuglink);
	*names = (struct file_names){ 0 };
}

void put_file_names(struct buffer *report, const struct file_names *names)
{
	const struct binary *contents = &names->contents;
	uint64_t last = 0;

	put_number(report, names->stamp);
	put_number(report, names->unfinished);
	put_text(report, names->debuglink ?: "");
	put_text(report, contents->build_id);
	put_number(report, contents->fingerprint);

	put_number(report, contents->segment_count);
	for (size_t i = 0; i < contents->segment_count; i++) {
		put_number(report, contents->segments[i].offset);
		put_number(report, contents->segments[i].address);
		put_number(report, contents->segments[i].size);
	}
	put_number(report, contents->symbol_count);
	for (size_t i = 0; i < contents->symbol_count; i++) {
		put_number(report, contents->symbols[i].offset - last);
		last = contents->symbols[i].offset;
		put_number(report, contents->symbols[i].size);
		put_text(report, contents->symbols[i].name);
	}
}

static bool take_segments(struct cursor *report, struct binary *contents)
{
	uint64_t count = take_number(report);

	if (count > ELF_MAX_SEGMENTS)
		return false;
	while (count-- > 0) {
		struct segment segment;

		segment.offset = take_number(report);
		segment.address = take_number(report);
		segment.size = take_number(report);
		binary_add_segment(contents, &segment);
	}
	return true;
}

/* Reads a report's symbols. They must ascend, or adding them could take quadratic time. */
bool take_file_symbols(struct cursor *report, const struct offsets *wanted, struct binary *contents)
{
	uint64_t offset = 0, taken_until = 0;
	size_t next = 0;

	for (uint64_t count = take_number(report); count > 0 && !report->overrun; count--) {
		uint64_t distance = take_number(report);
		uint64_t size = take_number(report);
		const char *name = take_text(report);

		if (__builtin_add_overflow(offset, distance, &offset))
			return false;
		while (wanted && next < wanted->count && wanted->items[next] < offset)
			next++;

		if (!wanted || offset < taken_until ||
		    (next < wanted->count && wanted->items[next] - offset < size)) {
			binary_add_symbol(contents, offset, size, name);
			taken_until = max(taken_until, offset + size);
		}
		if (wanted &&
		    contents->symbol_count > wanted->count * SYMBOLS_AN_OFFSET + SPARE_SYMBOLS)
			return false;
	}
	return !report->overrun;
}

/* Checks the build id and the debuglink, since the next worker opens paths made from them. */
bool take_file_identity(struct cursor *report, struct file_names *names)
{
	uint8_t bytes[BUILD_ID_MAX_SIZE];
	const char *debuglink, *build_id;

	names->stamp = take_number(report);
	names->unfinished = take_number(report);
	debuglink = take_text(report);
	build_id = take_text(report);
	names->contents.fingerprint = take_number(report);
	if (strchr(debuglink, '/') || strlen(debuglink) > NAME_MAX ||
	    hex_decode(build_id, bytes, sizeof(bytes)) < 0)
		return false;

	names->debuglink = xstrdup(debuglink);
	fill_text(names->contents.build_id, sizeof(names->contents.build_id), build_id);
	return take_segments(report, &names->contents);
}

bool take_file_names(struct cursor *report, const struct offsets *wanted, struct file_names *names)
{
	return take_file_identity(report, names) &&
	       take_file_symbols(report, wanted, &names->contents);
}
