/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/sections.h"

#include <dwarf.h>
#include <gelf.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */
#define MAX_COMPRESSION_RATIO 1024

#define NAMES_SECTION 1
#define FIRST_VIEW_SECTION 2

#define FOR_LINES (1U << DEBUG_FOR_LINES)
#define FOR_SPLIT_UNITS (1U << DEBUG_FOR_SPLIT_UNITS)
#define FOR_FRAMES (1U << DEBUG_FOR_FRAMES)

/* This table also serves a view as its table of section names. */
static const struct {
	char name[19];
	uint8_t uses;
} kinds[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = { ".debug_info", FOR_LINES | FOR_SPLIT_UNITS },
	[DEBUG_ABBREV] = { ".debug_abbrev", FOR_LINES | FOR_SPLIT_UNITS },
	[DEBUG_STR] = { ".debug_str", FOR_LINES | FOR_SPLIT_UNITS },
	[DEBUG_STR_OFFSETS] = { ".debug_str_offsets", FOR_LINES | FOR_SPLIT_UNITS },
	[DEBUG_LINE] = { ".debug_line", FOR_LINES },
	[DEBUG_LINE_STR] = { ".debug_line_str", FOR_LINES },
	[DEBUG_ADDR] = { ".debug_addr", FOR_LINES },
	[DEBUG_RANGES] = { ".debug_ranges", FOR_LINES },
	[DEBUG_RNGLISTS] = { ".debug_rnglists", FOR_LINES | FOR_SPLIT_UNITS },
	[DEBUG_CU_INDEX] = { ".debug_cu_index", FOR_SPLIT_UNITS },
	[DEBUG_FRAME] = { ".debug_frame", FOR_FRAMES },
};

/* Returns DEBUG_SECTION_COUNT for a section that is not among the wanted contents. */
static enum debug_section kind_of(const char *name, enum debug_contents contents)
{
	const char *bare = startswith(name, ".z") ?: startswith(name, ".");
	enum debug_section kind = 0;

	for (; kind < DEBUG_SECTION_COUNT; kind++) {
		bool has_suffix = contents == DEBUG_FOR_SPLIT_UNITS && kind != DEBUG_CU_INDEX;

		if (bare && (kinds[kind].uses >> contents & 1) &&
		    streq(startswith(bare, kinds[kind].name + 1), has_suffix ? ".dwo" : ""))
			break;
	}
	return kind;
}

static struct cursor bytes_of(const Elf_Data *data)
{
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : (struct cursor){ 0 };
}

static struct cursor unpack_zstd(Elf *elf, Elf_Scn *section, uint64_t size, void **unpacked)
{
	struct cursor packed = bytes_of(elf_rawdata(section, NULL));

	take_bytes(&packed, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
	if (!size || size / MAX_COMPRESSION_RATIO >= packed.left)
		return (struct cursor){ 0 };

	*unpacked = malloc(size);
	if (!*unpacked || ZSTD_decompress(*unpacked, size, packed.next, packed.left) != size)
		return (struct cursor){ 0 };
	return cursor_over(*unpacked, size);
}

static struct cursor unpack(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, void **unpacked)
{
	GElf_Chdr compression;

	if (header->sh_flags & SHF_COMPRESSED) {
		if (!gelf_getchdr(section, &compression))
			return (struct cursor){ 0 };
		if (compression.ch_type == COMPRESSED_WITH_ZSTD)
			return unpack_zstd(elf, section, compression.ch_size, unpacked);
		if (elf_compress(section, 0, 0) < 0)
			return (struct cursor){ 0 };
	}
	return bytes_of(elf_getdata(section, NULL));
}

/* Compilers put each type unit of a .dwo file in a .debug_info.dwo section of its own. */
static bool starts_with_type_unit(struct cursor info)
{
	if (take_u32(&info) == DWARF3_LENGTH_64_BIT)
		take_u64(&info);
	return take_u16(&info) == 5 && take_u8(&info) == DW_UT_split_type;
}

void debug_sections_read(struct debug_sections *sections, Elf *elf, enum debug_contents contents)
{
	const char *identity = elf_getident(elf, NULL);
	size_t names;

	*sections = (struct debug_sections){ .elf = elf };
	if (!identity || elf_getshdrstrndx(elf, &names) < 0)
		return;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		enum debug_section kind = kind_of(name ?: "", contents);

		if (kind == DEBUG_SECTION_COUNT ||
		    (sections->bytes[kind].left &&
		     !(kind == DEBUG_INFO && starts_with_type_unit(sections->bytes[kind]))))
			continue;

		/* This fails harmlessly for a section that was unpacked before. */
		if (startswith(name, ".z"))
			elf_compress_gnu(section, 0, 0);
		free_pointer(&sections->unpacked[kind]);
		sections->bytes[kind] = unpack(elf, section, &header, &sections->unpacked[kind]);
		sections->bytes[kind].swapped =
			(identity[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
	}
}

void debug_sections_clear(struct debug_sections *sections)
{
	for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		free(sections->unpacked[kind]);
	*sections = (struct debug_sections){ 0 };
}

/*
 * A view begins as this small ELF file, in which each section has one byte. libdw takes only
 * sections that were read from a file, and not those that libelf is asked to make.
 */
struct view_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_VIEW_SECTION + DEBUG_SECTION_COUNT];
	char names[sizeof(kinds)];
};

static void convert(void *fields, size_t size, Elf_Type type, unsigned int encoding)
{
	Elf_Data data = {
		.d_buf = fields, .d_type = type, .d_version = EV_CURRENT, .d_size = size
	};

	elf64_xlatetof(&data, &data, encoding);
}

static struct view_image *image_new(const GElf_Ehdr *like,
				    const struct cursor bytes[DEBUG_SECTION_COUNT])
{
	struct view_image *image = NEW(struct view_image);
	size_t names = offsetof(struct view_image, names);

	image->header = (Elf64_Ehdr){
		.e_type = like->e_type,
		.e_machine = like->e_machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct view_image, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = LENGTH(image->sections),
		.e_shstrndx = NAMES_SECTION,
	};
	memcpy(image->header.e_ident, like->e_ident, EI_NIDENT);
	image->header.e_ident[EI_CLASS] = ELFCLASS64;

	memcpy(image->names, kinds, sizeof(kinds));
	image->sections[NAMES_SECTION] = (Elf64_Shdr){ .sh_name = strlen(kinds[0].name),
						       .sh_type = SHT_STRTAB,
						       .sh_offset = names,
						       .sh_size = sizeof(kinds) };

	/* libdw refuses a file with nothing but strings, which is all that dwz may find to share.
	 */
	for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		image->sections[FIRST_VIEW_SECTION + kind] = (Elf64_Shdr){
			.sh_name = kind * sizeof(kinds[0]),
			.sh_type =
				bytes[kind].left || kind == DEBUG_LINE ? SHT_PROGBITS : SHT_NOBITS,
			.sh_offset = names,
			.sh_size = 1,
		};

	convert(&image->header, sizeof(image->header), ELF_T_EHDR, like->e_ident[EI_DATA]);
	convert(image->sections, sizeof(image->sections), ELF_T_SHDR, like->e_ident[EI_DATA]);
	return image;
}

/* libdw asks for a section's raw data since its version 0.189, and for the converted one before. */
static void point_at(Elf_Scn *section, struct cursor bytes)
{
	Elf_Data *const descriptors[] = { must(elf_rawdata(section, NULL)),
					  must(elf_getdata(section, NULL)) };

	for (size_t i = 0; i < LENGTH(descriptors); i++) {
		descriptors[i]->d_buf = (void *)bytes.next;
		descriptors[i]->d_size = bytes.left;
	}
}

struct dwarf_view dwarf_view_open(Elf *like, const struct cursor bytes[DEBUG_SECTION_COUNT])
{
	struct dwarf_view view = { 0 };
	GElf_Ehdr header;

	if (!gelf_getehdr(like, &header))
		return view;

	view.image = image_new(&header, bytes);
	view.elf = must(elf_memory((char *)view.image, sizeof(*view.image)));
	for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		if (bytes[kind].left)
			point_at(elf_getscn(view.elf, FIRST_VIEW_SECTION + kind), bytes[kind]);
	view.dwarf = dwarf_begin_elf(view.elf, DWARF_C_READ, NULL);
	return view;
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->image);
	*view = (struct dwarf_view){ 0 };
}

struct code_bounds code_bounds_of(Elf *elf)
{
	struct code_bounds bounds = { UINT64_MAX, 0 };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    !header.sh_size)
			continue;
		bounds.start = min(bounds.start, header.sh_addr);
		bounds.end = max(bounds.end, header.sh_addr + header.sh_size);
	}
	return bounds;
}
