/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/elf_file.h"

#include <lzma.h>

#include "lib/base/bytes.h"
#include "lib/base/text.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define PIECE_SIZE (64 * KIB)

char *debug_file_path(int place, const char *binary_path, const char *build_id,
		      const char *debuglink)
{
	int directory = (int)(base_name(binary_path) - binary_path);

	if (place == 0 && strlen(build_id) > 2)
		return xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
	if (place == 0 || !debuglink || !*debuglink || *binary_path != '/')
		return NULL;
	if (place == 1 && streq(debuglink, base_name(binary_path)))
		return NULL;
	return xasprintf("%s%.*s%s%s", place == 3 ? DEBUG_ROOT : "", directory, binary_path,
			 place == 2 ? ".debug/" : "", debuglink);
}

static uint32_t checksum(const struct elf_file *file)
{
	AUTO_FREE uint8_t *piece = allocate(PIECE_SIZE, 1);
	uint32_t crc = 0;
	ssize_t size;

	for (uint64_t at = 0; (size = elf_file_read(file, piece, PIECE_SIZE, at)) > 0; at += size)
		crc = lzma_crc32(piece, size, crc);
	return crc;
}

static bool same_layout(const struct elf_file *a, const struct elf_file *b)
{
	if (a->segment_count != b->segment_count)
		return false;
	for (size_t i = 0; i < a->segment_count; i++)
		if (a->segments[i].address != b->segments[i].address ||
		    a->segments[i].size != b->segments[i].size)
			return false;
	return true;
}

/* Build ids must match. The debuglink's checksum, which reads the whole file, is a last resort. */
bool debug_file_matches(const struct elf_file *debug, const struct elf_file *binary)
{
	if (!streq(debug->build_id, binary->build_id))
		return false;
	if (debug->has_code)
		return elf_file_fingerprint(debug) == elf_file_fingerprint(binary);
	if (*binary->build_id && !binary->rewritten && same_layout(debug, binary))
		return true;
	return binary->debuglink && checksum(debug) == binary->debuglink_crc;
}

static struct cursor section_bytes(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(file, name, &header), NULL);

	return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){ 0 };
}

static struct supplement_link link_with(const char *path, struct cursor id)
{
	struct supplement_link link = { 0 };

	if (!id.overrun && id.left && id.left <= ELF_BUILD_ID_MAX_SIZE) {
		link.path = path;
		hex_encode(id.next, id.left, link.id);
	}
	return link;
}

/* DWARF 5 has this section at both ends of a link, with the same checksum. */
static struct supplement_link read_debug_sup(const struct elf_file *file, bool of_supplement)
{
	struct cursor bytes = section_bytes(file, ".debug_sup");
	const char *path;

	take_u16(&bytes); /* skips the version */
	if (take_u8(&bytes) != of_supplement)
		return (struct supplement_link){ 0 };
	path = take_text(&bytes);
	return link_with(path, take_cursor(&bytes, take_number(&bytes)));
}

struct supplement_link supplement_link_of(const struct elf_file *debug)
{
	struct cursor bytes = section_bytes(debug, ".gnu_debugaltlink");
	const char *path = take_text(&bytes);

	return bytes.overrun ? read_debug_sup(debug, false) : link_with(path, bytes);
}

void supplement_id_of(const struct elf_file *file, char id[2 * ELF_BUILD_ID_MAX_SIZE + 1])
{
	struct supplement_link own = read_debug_sup(file, true);

	fill_text(id, sizeof(own.id), own.path ? own.id : file->build_id);
}
