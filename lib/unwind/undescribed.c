/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/undescribed.h"

#include "lib/symbols/go_table.h"
#include "lib/unwind/architecture.h"

/* Less is padding, or a stub. */
#define SMALLEST_GAP 16

/* No more than this is decoded in one file. An instruction takes some 40 bytes of memory. */
#define MOST_CODE (8 * MIB)

struct range {
	uint64_t start; /* the first member, for address_order */
	uint64_t end;
};

struct search {
	const struct elf_file *file;
	struct unwind_rows *rows;
	struct range *described;
	size_t described_count;
	uint64_t *exported;
	size_t exported_count;
	uint64_t room;
};

static void add_described(uint64_t address, uint64_t size, void *context)
{
	struct search *search = context;

	*APPEND(search->described, search->described_count) =
		(struct range){ address, address + size };
}

static void find_exported(struct search *search, uint64_t entry_point)
{
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(elf_file_section(search->file, ".dynsym", &header), NULL);
	GElf_Sym symbol;

	*APPEND(search->exported, search->exported_count) = entry_point;
	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			*APPEND(search->exported, search->exported_count) = symbol.st_value;
	sort_array(search->exported, search->exported_count, sizeof(uint64_t), address_order);
}

static void read_gap(struct search *search, const struct elf_segment *segment, struct range gap)
{
	struct undescribed_code code = {
		.address = gap.start,
		.offset = gap.start - segment->address + segment->offset,
		.size = min(gap.end - gap.start, search->room),
		.exported = search->exported,
		.exported_count = search->exported_count,
	};
	AUTO_FREE uint8_t *bytes = NULL;

	if (gap.end <= gap.start || code.size < SMALLEST_GAP)
		return;

	search->room -= code.size;
	code.bytes = bytes = allocate_unset(code.size, 1);
	if (elf_file_read(search->file, bytes, code.size, code.offset) == (ssize_t)code.size)
		frame_sizes_find(&code, search->rows);
}

/* A segment may also hold data, so only the section .text is looked at. */
static void read_segment(struct search *search, const struct elf_segment *segment,
			 const GElf_Shdr *text)
{
	uint64_t start = max(segment->address, text->sh_addr);
	uint64_t end = min(segment->address + segment->size, text->sh_addr + text->sh_size);

	for (size_t i = 0; i < search->described_count && start < end; i++) {
		read_gap(search, segment,
			 (struct range){ start, min(search->described[i].start, end) });
		start = max(start, search->described[i].end);
	}
	read_gap(search, segment, (struct range){ start, end });
}

void undescribed_read(const struct elf_file *file, struct unwind_rows *rows)
{
	struct search search = { .file = file, .rows = rows, .room = MOST_CODE };
	GElf_Ehdr header;
	GElf_Shdr text;

	if (!gelf_getehdr(file->elf, &header) || header.e_machine != unwind_elf_machine)
		return;
	if (go_built(file)) {
		go_rules_read(file, rows);
		return;
	}
	if (!elf_file_section(file, ".text", &text))
		return;

	eh_frame_visit(file, add_described, &search);
	sort_array(search.described, search.described_count, sizeof(struct range), address_order);
	find_exported(&search, header.e_entry);
	for (size_t i = 0; i < file->segment_count; i++)
		read_segment(&search, &file->segments[i], &text);
	free(search.described);
	free(search.exported);
}
