/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/file_names.h"

#include "lib/base/text.h"
#include "lib/symbols/archive.h"

/* Bounds on a report's symbols, as a file can nest any number of functions around an offset. */
#define SYMBOLS_AN_OFFSET 8
#define SPARE_SYMBOLS 1024

void file_names_clear(struct file_names *names)
{
	binary_clear(&names->contents);
	free(names->debuglink);
	for (size_t i = 0; i < names->member_count; i++)
		binary_clear(&names->members[i].identity);
	free(names->members);
	*names = (struct file_names){ 0 };
}

void binary_copy_identity(struct binary *into, const struct binary *from)
{
	fill_text(into->build_id, sizeof(into->build_id), from->build_id);
	into->fingerprint = from->fingerprint;
	for (size_t i = 0; i < from->segment_count; i++)
		binary_add_segment(into, &from->segments[i]);
}

void file_names_copy_identity(struct file_names *into, const struct file_names *from)
{
	into->debuglink = xstrdup(from->debuglink);
	binary_copy_identity(&into->contents, &from->contents);
	for (size_t i = 0; i < from->member_count; i++) {
		const struct named_member *member = &from->members[i];
		struct named_member *copy = APPEND(into->members, into->member_count);

		*copy = (struct named_member){ member->offset, member->size,
					       .identity.path = xstrdup(member->identity.path) };
		binary_copy_identity(&copy->identity, &member->identity);
	}
}

static void put_identity(struct buffer *report, const struct binary *binary)
{
	put_text(report, binary->build_id);
	put_number(report, binary->fingerprint);
	put_number(report, binary->segment_count);
	for (size_t i = 0; i < binary->segment_count; i++) {
		put_number(report, binary->segments[i].offset);
		put_number(report, binary->segments[i].address);
		put_number(report, binary->segments[i].size);
	}
}

void put_file_names(struct buffer *report, const struct file_names *names)
{
	const struct binary *contents = &names->contents;
	uint64_t last = 0;

	put_number(report, names->stamp);
	put_number(report, names->unfinished);
	put_text(report, names->debuglink ?: "");
	put_identity(report, contents);
	put_number(report, names->member_count);
	for (size_t i = 0; i < names->member_count; i++) {
		put_number(report, names->members[i].offset);
		put_number(report, names->members[i].size);
		put_text(report, names->members[i].identity.path);
		put_identity(report, &names->members[i].identity);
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

/* Checks the build id, since the next worker opens paths made from it. */
static bool take_identity(struct cursor *report, struct binary *binary)
{
	const char *build_id = take_text(report);
	uint8_t bytes[BUILD_ID_MAX_SIZE];

	if (hex_decode(build_id, bytes, sizeof(bytes)) < 0)
		return false;

	fill_text(binary->build_id, sizeof(binary->build_id), build_id);
	binary->fingerprint = take_number(report);
	return take_segments(report, binary);
}

static bool take_members(struct cursor *report, struct file_names *names)
{
	uint64_t count = take_number(report), end = 0;

	if (count > MAX_MEMBERS)
		return false;
	while (count-- > 0) {
		struct named_member *member = APPEND(names->members, names->member_count);

		member->offset = take_number(report);
		member->size = take_number(report);
		member->identity.path = must(strndup(take_text(report), MAX_MEMBER_NAME));
		if (member->offset < end ||
		    __builtin_add_overflow(member->offset, member->size, &end) ||
		    !take_identity(report, &member->identity))
			return false;
	}
	return true;
}

/* Checks the debuglink, since the next worker opens paths made from it. */
bool take_file_identity(struct cursor *report, struct file_names *names)
{
	const char *debuglink;

	names->stamp = take_number(report);
	names->unfinished = take_number(report);
	debuglink = take_text(report);
	if (strchr(debuglink, '/') || strlen(debuglink) > NAME_MAX)
		return false;

	names->debuglink = xstrdup(debuglink);
	return take_identity(report, &names->contents) && take_members(report, names);
}

bool take_file_names(struct cursor *report, const struct offsets *wanted, struct file_names *names)
{
	return take_file_identity(report, names) &&
	       take_file_symbols(report, wanted, &names->contents);
}
