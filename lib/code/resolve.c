/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/resolve.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/symbols/functions.h"

static char *full_path(const struct line_frame *frame)
{
	if (!frame->file || *frame->file == '/' || !frame->directory ||
	    (*frame->directory != '/' && startswith(frame->file, frame->directory)))
		return xstrdup(frame->file);
	return xasprintf("%s/%s", frame->directory, frame->file);
}

static void add_position(struct binary *binary, uint64_t offset, const struct line_frame *frames,
			 size_t count)
{
	struct position *position = dict_put(&binary->positions, &offset);

	position->frames = allocate(count, sizeof(*position->frames));
	position->count = count;
	for (size_t i = 0; i < count; i++)
		position->frames[i] = (struct position_frame){
			.function = xstrdup(frames[i].function),
			.file = full_path(&frames[i]),
			.line = frames[i].line,
			.column = frames[i].column,
			.discriminator = frames[i].discriminator,
			.function_line = frames[i].function_line,
			.wrapper = frames[i].wrapper,
		};
}

/* Folded code was recorded under any of its names. It gets the one that its lines belong to. */
static void note_folding(struct binary *binary, const struct folding *folding)
{
	uint64_t offset;

	if (folding && binary_offset_of(binary, folding->address, &offset))
		binary_fold_symbol(binary, offset, folding->symbol, folding->others,
				   folding->other_count);
}

void resolve_position(struct binary *binary, struct lines *lines, uint64_t offset)
{
	struct line_frame frames[MAX_LINE_FRAMES];
	uint64_t address;
	size_t count;

	if (binary_position_at(binary, offset) || !binary_address_of(binary, offset, &address))
		return;
	count = lines_at(lines, address, frames);
	if (count)
		add_position(binary, offset, frames, count);
	note_folding(binary, lines_folding(lines, address));
}

/* This warns only once, since top resolves a new profile at each refresh. */
static void warn_of_missing_file(const struct binary *binary, const char *missing)
{
	AUTO_FREE char *path = text_printable(binary->path);
	AUTO_FREE char *name = text_printable(missing);
	static bool warned;

	if (warned)
		return;
	warned = true;
	log_warning(
		"inlined calls are missing from %s, as no file matches its %s; give --symbols a "
		"directory that has it",
		path, name);
}

static void resolve_positions(struct binary *binary, const struct binary_files *files,
			      const struct offsets *offsets)
{
	CLEANUP(lines_free) struct lines *lines = lines_open(files->debug, &files->parts);

	for (size_t i = 0; lines && i < offsets->count; i++)
		resolve_position(binary, lines, offsets->items[i]);
	if (lines && lines_missing_file(lines))
		warn_of_missing_file(binary, lines_missing_file(lines));
}

static bool lacks_names(const struct binary *binary, const struct offsets *offsets)
{
	for (size_t i = 0; i < offsets->count; i++) {
		const struct symbol *symbol = binary_symbol_at(binary, offsets->items[i]);

		if (!symbol || !*symbol->name)
			return true;
	}
	return false;
}

void resolve_names(struct binary *binary, const struct binary_files *files,
		   const struct offsets *addresses)
{
	AUTO_FUNCTIONS struct functions found =
		functions_find(files->code, files->debug, addresses->items, addresses->count);
	uint64_t offset;

	for (size_t i = 0; i < found.count; i++)
		if (binary_offset_of(binary, found.items[i].address, &offset))
			binary_add_symbol(binary, offset, found.items[i].size, found.items[i].name);
}

static void resolve_binary(struct binary *binary, const struct offsets *offsets,
			   struct finder *finder, bool lines)
{
	AUTO_BINARY_FILES struct binary_files files = { 0 };
	bool names = lacks_names(binary, offsets);

	if (!offsets->count || !(names || lines) || !binary_has_file(binary))
		return;

	files = finder_find(finder, binary, lines);
	if (names) {
		struct offsets addresses = offsets_to_addresses(offsets, binary);

		resolve_names(binary, &files, &addresses);
		free(addresses.items);
	}
	if (lines && files.debug)
		resolve_positions(binary, &files, offsets);
}

void resolve_profile(struct profile *profile, struct finder *finder, bool lines)
{
	CLEANUP(offsets_free) struct offsets *offsets = profile_offsets(profile);

	for (uint32_t i = 0; i < profile->binaries.count; i++)
		resolve_binary(dict_row(&profile->binaries, i), &offsets[i], finder, lines);
}

int resolve_go_lines(struct profile *profile, const char *symbols)
{
	CLEANUP(offsets_free) struct offsets *offsets = NULL;
	CLEANUP(finder_free) struct finder *finder = NULL;

	FOR_EACH(struct binary, binary, &profile->binaries) {
		int r;

		if (binary->positions.count || !binary_seems_go(binary))
			continue;
		r = finder ? 0 : finder_new(symbols, &finder);
		if (r < 0)
			return r;
		offsets = offsets ?: profile_offsets(profile);
		resolve_binary(binary, &offsets[dict_number(&profile->binaries, binary)], finder,
			       true);
	}
	return 0;
}
