/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table's section has had several names, and has none of its own after some external links. The
 * module's description points to it in every case, and has the two addresses that the table lacks.
 */
#include "lib/symbols/go_module.h"

#include "lib/symbols/go_table.h"

/* Positions in the description, in words. */
enum {
	WORD_TABLE = 0,
	WORD_NAMES = 1, /* a slice: the address, the length and the capacity */
	WORD_RECORDS = 13,
	WORD_TEXT = 22,
	WORD_DATA_1_18 = 38,
	WORD_DATA_1_20 = 40,
	WORD_COUNT = 56,
};

/* The names follow the table's header, after some padding. */
#define MAX_HEADER_SIZE 4096

/* Looking at a table's header walks through the sections, so a file gets only this many tries. */
#define MAX_CANDIDATES 1024

bool go_built(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".noptrdata", &header) && header.sh_type == SHT_PROGBITS;
}

static struct cursor contents_of(Elf_Scn *section)
{
	Elf_Data *data = elf_rawdata(section, NULL);

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

struct cursor go_bytes_at(const struct elf_file *file, uint64_t address)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		struct cursor bytes;
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
		    !(header.sh_flags & SHF_ALLOC) || address - header.sh_addr >= header.sh_size)
			continue;
		bytes = contents_of(section);
		take_bytes(&bytes, address - header.sh_addr);
		return bytes;
	}
	return cursor_over(NULL, 0);
}

/* In a position-independent program, some linkers leave the pointers for the loader to fill in. */
static void relocate(Elf *elf, uint64_t address, uint64_t *words, size_t count)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Rela entry;
		GElf_Shdr header;
		Elf_Data *entries;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		entries = elf_getdata(section, NULL);
		for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
			uint64_t index = (entry.r_offset - address) / sizeof(*words);

			if (index < count && !GELF_R_SYM(entry.r_info))
				words[index] = entry.r_addend;
		}
	}
}

static bool may_be_description(const uint64_t *words)
{
	return words[WORD_TABLE] && words[WORD_NAMES] > words[WORD_TABLE] &&
	       words[WORD_NAMES] - words[WORD_TABLE] <= MAX_HEADER_SIZE && words[WORD_NAMES + 1] &&
	       words[WORD_NAMES + 1] == words[WORD_NAMES + 2] &&
	       words[WORD_RECORDS] > words[WORD_NAMES];
}

/*
 * Go 1.27 added words before this one, and kept the table's format. Since 1.26 the data has been
 * the last part of the table's section, and the word after its address holds the end of that.
 */
static uint64_t find_data(const uint64_t *words, size_t table_size)
{
	uint64_t records = words[WORD_RECORDS], end = words[WORD_TABLE] + table_size;

	for (size_t i = WORD_DATA_1_20; i + 1 < WORD_COUNT; i++)
		if (records < words[i] && words[i] < words[i + 1] && words[i + 1] <= end)
			return words[i];
	return words[WORD_DATA_1_20];
}

static bool read_description(const struct elf_file *file, const uint64_t *words,
			     struct go_module *module)
{
	struct cursor table = go_bytes_at(file, words[WORD_TABLE]), header = table;
	uint32_t format = take_u32(&header);

	if (format != GO_FORMAT_1_18 && format != GO_FORMAT_1_20)
		return false;

	module->table = table;
	module->text = words[WORD_TEXT];
	module->data =
		format == GO_FORMAT_1_18 ? words[WORD_DATA_1_18] : find_data(words, table.left);
	return true;
}

static bool search_section(const struct elf_file *file, const char *name, struct go_module *module)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);
	struct cursor bytes = contents_of(section);
	size_t count = bytes.left / sizeof(uint64_t), candidates = 0;
	AUTO_FREE uint64_t *words = allocate(count + WORD_COUNT, sizeof(*words));

	if (!count)
		return false;

	memcpy(words, bytes.next, count * sizeof(*words));
	relocate(file->elf, header.sh_addr, words, count);
	for (size_t i = 0; i < count && candidates < MAX_CANDIDATES; i++) {
		if (!may_be_description(&words[i]))
			continue;
		if (read_description(file, &words[i], module))
			return true;
		candidates++;
	}
	return false;
}

bool go_module_find(const struct elf_file *file, struct go_module *module)
{
	return gelf_getclass(file->elf) == ELFCLASS64 &&
	       (search_section(file, ".go.module", module) ||
		search_section(file, ".noptrdata", module));
}
