/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/code_reader.h"

#include "lib/code/resolve.h"

/* An open binary takes up to three descriptors, and a machine runs too many to keep all open. */
#define MAX_OPEN_BINARIES 128

struct opened {
	struct binary copy; /* shares all but its positions with the profile's binary */
	bool searched;
	bool tried_lines;
	struct binary_files files;
	struct lines *lines;
	struct disassembler *disassembler;
};

struct code_reader {
	struct profile *profile;
	struct finder *finder;
	bool att_syntax;
	struct opened *binaries; /* one for each binary of the profile */
	size_t open_count;
	struct place_key **places; /* those that code_reader_move made */
	size_t place_count;
};

int code_reader_new(struct profile *profile, const char *symbols, bool att_syntax,
		    struct code_reader **result)
{
	struct code_reader *reader;
	struct finder *finder = NULL;
	int r;

	r = symbols ? finder_new(symbols, &finder) : 0;
	if (r < 0)
		return r;

	reader = NEW(struct code_reader);
	*reader = (struct code_reader){ profile, finder, att_syntax };
	reader->binaries = allocate(profile->binaries.count + 1, sizeof(struct opened));
	for (uint32_t i = 0; i < profile->binaries.count; i++)
		reader->binaries[i].copy.positions = DICT_OF(struct position);
	*result = reader;
	return 0;
}

static void close_all(struct code_reader *reader)
{
	for (uint32_t i = 0; i < reader->profile->binaries.count; i++) {
		struct opened *opened = &reader->binaries[i];

		disassembler_free(opened->disassembler);
		lines_free(opened->lines);
		binary_files_close(&opened->files);
		*opened = (struct opened){ .copy = opened->copy };
	}
	reader->open_count = 0;
}

void code_reader_free(struct code_reader *reader)
{
	if (!reader)
		return;

	close_all(reader);
	for (uint32_t i = 0; i < reader->profile->binaries.count; i++)
		binary_clear(&(struct binary){ .positions = reader->binaries[i].copy.positions });
	for (size_t i = 0; i < reader->place_count; i++)
		free(reader->places[i]);
	free(reader->places);
	free(reader->binaries);
	finder_free(reader->finder);
	free(reader);
}

static struct opened *open_binary(struct code_reader *reader, const struct binary *wanted)
{
	uint32_t number = dict_number(&reader->profile->binaries, wanted);
	struct binary *binary = dict_row(&reader->profile->binaries, number);
	struct opened *opened = &reader->binaries[number];
	struct dict positions = opened->copy.positions;

	if (opened->searched)
		return opened;
	if (reader->open_count == MAX_OPEN_BINARIES)
		close_all(reader);

	if (reader->finder && binary_has_file(binary))
		opened->files = finder_find(reader->finder, binary, true);
	if (opened->files.code)
		opened->disassembler = disassembler_new(opened->files.code, reader->att_syntax);
	reader->open_count += opened->files.code || opened->files.debug;
	opened->searched = true;
	opened->copy = *binary;
	opened->copy.positions = positions;
	return opened;
}

const struct binary_files *code_reader_files(struct code_reader *reader,
					     const struct binary *binary)
{
	return &open_binary(reader, binary)->files;
}

struct disassembler *code_reader_disassembler(struct code_reader *reader,
					      const struct binary *binary)
{
	return binary ? open_binary(reader, binary)->disassembler : NULL;
}

static const struct binary *resolve(struct code_reader *reader, const struct binary *binary,
				    uint64_t offset)
{
	struct opened *opened;

	if (binary_position_at(binary, offset))
		return binary;

	opened = open_binary(reader, binary);
	if (!opened->tried_lines && opened->files.debug)
		opened->lines = lines_open(opened->files.debug, &opened->files.parts);
	opened->tried_lines = true;
	if (opened->lines)
		resolve_position(&opened->copy, opened->lines, offset);
	return &opened->copy;
}

const struct position_frame *code_reader_frames(struct code_reader *reader,
						const struct binary *binary, uint64_t offset,
						size_t *count)
{
	const struct position *position =
		binary_position_at(resolve(reader, binary, offset), offset);

	*count = position ? position->count : 0;
	return position ? position->frames : NULL;
}

struct location code_reader_resolve(struct code_reader *reader, const struct location *location)
{
	struct location resolved = *location;

	if (location->binary)
		resolved.binary =
			resolve(reader, location->binary, location_named_offset(location));
	return resolved;
}

struct location code_reader_move(struct code_reader *reader, struct location location,
				 uint64_t offset)
{
	struct place_key *place = NEW(struct place_key);

	*APPEND(reader->places, reader->place_count) = place;
	*place = *location.place;
	place->address += offset - location.offset;
	place->flags &= ~PLACE_RETURN;
	location.place = place;
	location.offset = offset;
	return location;
}
