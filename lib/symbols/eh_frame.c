/* SPDX-License-Identifier: BSD-2-Clause */
/* libdw splits the section into entries, but does not give out the range that one covers. */
#include "lib/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/base/bytes.h"
#include "lib/base/dict.h"

#define FORMAT_MASK 0x0f

struct known_cie {
	Dwarf_Off key;
	uint8_t encoding;
};

struct walk {
	Elf_Data *data;
	uint64_t address; /* the address of the section */
	bool wide;
	struct dict cies;
	bounds_visitor *visit;
	void *context;
};

/* Reads a DW_EH_PE-encoded value. A format that no compiler uses counts as an overrun. */
static uint64_t take_encoded(const struct walk *walk, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return walk->wide ? take_u64(cursor) : take_u32(cursor);
	case DW_EH_PE_udata4:
		return take_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)take_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return take_u64(cursor);
	default:
		cursor->overrun = true;
		return 0;
	}
}

static uint8_t address_encoding(const struct walk *walk, const Dwarf_CIE *cie)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);

	for (const char *letter = cie->augmentation; *letter && !data.overrun; letter++) {
		if (*letter == 'R')
			return data.left ? take_u8(&data) : DW_EH_PE_omit;
		if (*letter == 'L')
			take_u8(&data);
		if (*letter == 'P')
			take_encoded(walk, &data, take_u8(&data));
	}
	return data.overrun ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static void read_fde(const struct walk *walk, const Dwarf_FDE *fde)
{
	const struct known_cie *cie = dict_get(&walk->cies, &fde->CIE_pointer);
	struct cursor body = cursor_over(fde->start, fde->end - fde->start);
	uint8_t encoding = cie ? cie->encoding : DW_EH_PE_omit;
	uint64_t start = take_encoded(walk, &body, encoding);
	uint64_t size = take_encoded(walk, &body, encoding);

	if ((encoding & ~FORMAT_MASK) == DW_EH_PE_pcrel)
		start += walk->address + (fde->start - (const uint8_t *)walk->data->d_buf);
	else if (encoding & ~FORMAT_MASK)
		return;
	if (!body.overrun)
		walk->visit(start, size, walk->context);
}

void eh_frame_visit(const struct elf_file *file, bounds_visitor *visit, void *context)
{
	const unsigned char *identity = (const unsigned char *)elf_getident(file->elf, NULL);
	struct walk walk = { .cies = DICT_OF(struct known_cie),
			     .visit = visit,
			     .context = context };
	GElf_Shdr header = { 0 };
	Dwarf_CFI_Entry entry;

	walk.data = elf_getdata(elf_file_section(file, ".eh_frame", &header), NULL);
	if (!identity || !walk.data || !walk.data->d_buf)
		return;

	walk.address = header.sh_addr;
	walk.wide = identity[EI_CLASS] == ELFCLASS64;
	for (Dwarf_Off at = 0, next; !dwarf_next_cfi(identity, walk.data, true, at, &next, &entry);
	     at = next) {
		if (dwarf_cfi_cie_p(&entry))
			((struct known_cie *)dict_put(&walk.cies, &at))->encoding =
				address_encoding(&walk, &entry.cie);
		else
			read_fde(&walk, &entry.fde);
	}
	dict_clear(&walk.cies);
}
