/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/cfi.h"

#include <dwarf.h>
#include <gelf.h>

#include "lib/unwind/architecture.h"

/* Undescribed code at the entry point counts as start-up code only if there is this little. */
#define MAX_START_UP_SIZE 256
#define MAX_PLTS 4

DEFINE_CLEANUP(Dwarf_CFI *, dwarf_cfi_end);

struct range {
	uint64_t start;
	uint64_t end;
};

struct reader {
	Dwarf_CFI *cfi; /* may be NULL */
	const struct debug_frame *more;
	struct unwind_rows *rows;
	const struct elf_segment *segment;
	uint64_t entry_point;
	struct range plts[MAX_PLTS];
	size_t plt_count;
	struct range text;
	uint64_t longest_gap;

	/* The sorted list of functions in .eh_frame_hdr, of which a static program has none. */
	const uint8_t *index;
	size_t index_count;
	uint64_t index_base;
};

struct index_entry {
	int32_t function;
	int32_t description;
};

static void read_index(struct reader *reader, Elf *elf, const GElf_Phdr *header)
{
	/* These are the version and the encodings that every linker uses. */
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	Elf_Data *data = elf_getdata_rawchunk(elf, header->p_offset, header->p_filesz, ELF_T_BYTE);
	struct cursor cursor = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	const uint8_t *form = take_bytes(&cursor, sizeof(usual));

	if (!form || memcmp(form, usual, sizeof(usual)) != 0)
		return;

	take_u32(&cursor); /* skips the address of .eh_frame */
	reader->index_count = take_u32(&cursor);
	reader->index = take_array(&cursor, reader->index_count, sizeof(struct index_entry));
	reader->index_base = header->p_vaddr;
}

static void find_index(struct reader *reader, Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_GNU_EH_FRAME)
			read_index(reader, elf, &header);
}

static void find_plts(struct reader *reader, Elf *elf)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (name && (startswith(name, ".plt") || streq(name, ".iplt")) &&
		    reader->plt_count < MAX_PLTS)
			reader->plts[reader->plt_count++] =
				(struct range){ header.sh_addr, header.sh_addr + header.sh_size };
	}
}

static uint64_t indexed_function(const struct reader *reader, size_t number)
{
	struct index_entry entry;

	memcpy(&entry, reader->index + number * sizeof(entry), sizeof(entry));
	return reader->index_base + entry.function;
}

static uint64_t next_in_eh_frame(const struct reader *reader, uint64_t address)
{
	size_t low = 0, high = reader->index_count;

	if (!reader->cfi)
		return UINT64_MAX;
	if (!reader->index)
		return address + 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (indexed_function(reader, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < reader->index_count ? max(indexed_function(reader, low), address + 1)
					 : UINT64_MAX;
}

/* Returns the next address that may be described. libdw answers for one address at a time. */
static uint64_t next_candidate(const struct reader *reader, uint64_t address)
{
	const struct debug_frame *more = reader->more;
	size_t next = FIRST_FROM(more->starts, more->count, address + 1);

	return min(next_in_eh_frame(reader, address),
		   next < more->count ? more->starts[next] : UINT64_MAX);
}

static void add_row(const struct reader *reader, uint64_t address, struct unwind_rule rule)
{
	unwind_rows_add(reader->rows, address - reader->segment->address + reader->segment->offset,
			&rule);
}

/*
 * Fills in code that has no description: lld and mold give none for their PLTs, and glibc gives
 * none for the start of its dynamic linker.
 */
static void add_gap(struct reader *reader, struct range gap)
{
	const struct unwind_rule undescribed = { .kind = UNWIND_UNDESCRIBED };

	if (gap.start >= gap.end)
		return;

	if (min(gap.end, reader->text.end) > max(gap.start, reader->text.start))
		reader->longest_gap =
			max(reader->longest_gap,
			    min(gap.end, reader->text.end) - max(gap.start, reader->text.start));
	add_row(reader, gap.start, undescribed);
	for (size_t i = 0; i < reader->plt_count; i++) {
		uint64_t start = max(reader->plts[i].start, gap.start);
		uint64_t end = min(reader->plts[i].end, gap.end);

		if (start < end) {
			add_row(reader, start, cfi_rule_at_entry());
			add_row(reader, end, undescribed);
		}
	}
	if (reader->entry_point >= gap.start && reader->entry_point < gap.end &&
	    gap.end - reader->entry_point <= MAX_START_UP_SIZE)
		add_row(reader, reader->entry_point,
			(struct unwind_rule){ .kind = UNWIND_OUTERMOST });
}

static void read_segment(struct reader *reader)
{
	uint64_t end = reader->segment->address + reader->segment->size;
	uint64_t described_to = reader->segment->address;

	for (uint64_t address = described_to; address < end;) {
		AUTO_FREE Dwarf_Frame *frame = NULL;
		Dwarf_Addr row_end = 0;

		if ((dwarf_cfi_addrframe(reader->cfi, address, &frame) < 0 &&
		     dwarf_cfi_addrframe(reader->more->cfi, address, &frame) < 0) ||
		    dwarf_frame_info(frame, NULL, &row_end, NULL) < 0 || row_end <= address) {
			address = next_candidate(reader, address);
			continue;
		}
		add_gap(reader, (struct range){ described_to, address });
		add_row(reader, address, cfi_rule_of(frame));
		address = described_to = min(row_end, end);
	}
	add_gap(reader, (struct range){ described_to, end });
	add_row(reader, end, (struct unwind_rule){ .kind = UNWIND_UNDESCRIBED });
}

uint64_t cfi_read(struct elf_file *file, const struct debug_frame *more, struct unwind_rows *rows)
{
	CLEANUP(dwarf_cfi_end) Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
	struct reader reader = { .cfi = cfi, .more = more, .rows = rows };
	GElf_Ehdr header;
	GElf_Shdr text;

	if (!gelf_getehdr(file->elf, &header) || header.e_machine != unwind_elf_machine)
		return 0;
	if (elf_file_section(file, ".text", &text))
		reader.text = (struct range){ text.sh_addr, text.sh_addr + text.sh_size };
	if (!cfi && !more->cfi)
		return reader.text.end - reader.text.start;

	/* A library that cannot be run has an entry point of 0. */
	reader.entry_point = header.e_entry ?: UINT64_MAX;
	find_index(&reader, file->elf);
	find_plts(&reader, file->elf);
	elf_file_close(file);
	for (size_t i = 0; i < file->segment_count; i++) {
		reader.segment = &file->segments[i];
		read_segment(&reader);
	}
	return reader.longest_gap;
}
