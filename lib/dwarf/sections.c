/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/sections.h"

#include <dwarf.h>
#include <gelf.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */
#define MAX_COMPRESSION_RATIO 1024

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

static void add_section(Elf *elf, uint32_t type, uint32_t name, struct cursor bytes)
{
	Elf_Scn *section = must(elf_newscn(elf));
	Elf_Data *data = must(elf_newdata(section));

	data->d_buf = (void *)bytes.next;
	data->d_size = bytes.left;
	gelf_update_shdr(section,
			 &(GElf_Shdr){ .sh_name = name, .sh_type = type, .sh_size = bytes.left });
}

struct dwarf_view dwarf_view_open(Elf *like, const struct cursor bytes[DEBUG_SECTION_COUNT])
{
	struct dwarf_view view = { .elf = elf_clone(like, ELF_C_EMPTY) };
	GElf_Ehdr header;

	if (!gelf_getehdr(like, &header) || !gelf_newehdr(view.elf, gelf_getclass(like)))
		return view;

	header.e_phnum = header.e_shnum = 0;
	header.e_shstrndx = 1;
	gelf_update_ehdr(view.elf, &header);
	add_section(view.elf, SHT_STRTAB, strlen(kinds[0].name), cursor_over(kinds, sizeof(kinds)));
	for (enum debug_section kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		if (bytes[kind].left)
			add_section(view.elf, SHT_PROGBITS, kind * sizeof(kinds[0]), bytes[kind]);

	/* libdw refuses a file with nothing but strings, which is all that dwz may find to share.
	 */
	if (!bytes[DEBUG_LINE].left)
		add_section(view.elf, SHT_PROGBITS, DEBUG_LINE * sizeof(kinds[0]),
			    cursor_over("", 1));

	view.dwarf = dwarf_begin_elf(view.elf, DWARF_C_READ, NULL);
	return view;
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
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
