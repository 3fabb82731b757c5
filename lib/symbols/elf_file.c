/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/elf_file.h"

#include <gelf.h>
#include <unistd.h>

#include "lib/base/dict.h"
#include "lib/base/text.h"

#define MAX_SEGMENTS 64
#define FINGERPRINT_PIECES 64
#define PIECE_SIZE (4 * KIB)

static void read_build_id(struct elf_file *file, const GElf_Phdr *header)
{
	Elf_Data *notes = elf_getdata_rawchunk(file->elf, header->p_offset, header->p_filesz,
					       header->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	size_t next = 0, name, value;
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &value)))
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp((char *)notes->d_buf + name, ELF_NOTE_GNU, note.n_namesz) == 0 &&
		    note.n_descsz <= ELF_BUILD_ID_MAX_SIZE)
			hex_encode((char *)notes->d_buf + value, note.n_descsz, file->build_id);
}

int elf_file_open(int fd, struct elf_file **result)
{
	CLEANUP(elf_file_free) struct elf_file *file = NEW(struct elf_file);
	size_t count;

	elf_version(EV_CURRENT);
	file->fd = fd;
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || elf_getphdrnum(file->elf, &count) < 0)
		return fail(-ENOEXEC, "not an ELF file");

	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(file->elf, (int)i, &header))
			return fail(-ENOEXEC, "its program headers are damaged");
		if (header.p_type == PT_NOTE)
			read_build_id(file, &header);
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X) &&
		    file->segment_count < MAX_SEGMENTS)
			*APPEND(file->segments, file->segment_count) =
				(struct elf_segment){ header.p_offset, header.p_vaddr,
						      header.p_filesz };
	}

	*result = TAKE(file);
	return 0;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;

	elf_end(file->elf);
	free(file->segments);
	free(file);
}

/* strip rewrites the file's headers, which a segment at its start holds too. */
static uint64_t headers_within(const struct elf_file *file, const struct elf_segment *segment)
{
	GElf_Ehdr header;
	uint64_t end;

	if (!gelf_getehdr(file->elf, &header))
		return 0;
	end = header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize;
	if (header.e_phoff >= segment->offset && end - segment->offset <= segment->size)
		return end - segment->offset;
	return segment->offset ? 0 : least(header.e_ehsize, segment->size);
}

uint64_t elf_file_fingerprint(const struct elf_file *file)
{
	struct digest digest = { 0 };
	uint8_t piece[PIECE_SIZE];

	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];
		uint64_t stride = most(PIECE_SIZE, segment->size / FINGERPRINT_PIECES + 1);

		digest_bytes(&digest, &segment->address, sizeof(segment->address));
		digest_bytes(&digest, &segment->size, sizeof(segment->size));
		for (uint64_t at = headers_within(file, segment); at < segment->size;
		     at += stride) {
			ssize_t size = pread(file->fd, piece, least(PIECE_SIZE, segment->size - at),
					     (off_t)(segment->offset + at));

			if (size <= 0)
				break;
			digest_bytes(&digest, piece, size);
		}
	}
	return digest.low ?: 1;
}

static bool offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

/* The innermost wins. Among aliases, the name that a programmer would have written does. */
static bool is_better(const struct elf_function *new, const struct elf_function *old)
{
	if (!old->name)
		return true;
	if (new->offset != old->offset)
		return new->offset > old->offset;
	return (compare_numbers(strspn(new->name, "_"), strspn(old->name, "_")) ?:
			compare_numbers(strlen(new->name), strlen(old->name)) ?:
									       strcmp(new->name, old->name)) < 0;
}

struct search {
	const uint64_t *offsets;
	size_t count;
	struct elf_function *functions;
};

static size_t first_from(const struct search *search, uint64_t offset)
{
	size_t low = 0, high = search->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (search->offsets[middle] < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void offer(const struct elf_file *file, const GElf_Sym *symbol, size_t names,
		  const struct search *search)
{
	struct elf_function function = { .size = symbol->st_size };
	int type = GELF_ST_TYPE(symbol->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
	    !offset_of(file, symbol->st_value, &function.offset))
		return;

	for (size_t i = first_from(search, function.offset);
	     i < search->count && search->offsets[i] - function.offset < function.size; i++) {
		function.name = function.name ?: elf_strptr(file->elf, names, symbol->st_name);
		if (function.name && *function.name && is_better(&function, &search->functions[i]))
			search->functions[i] = function;
	}
}

void elf_file_functions(const struct elf_file *file, const uint64_t *offsets, size_t count,
			struct elf_function *functions)
{
	struct search search = { offsets, count, functions };

	memset(functions, 0, count * sizeof(*functions));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		Elf_Data *symbols;
		GElf_Shdr header;
		GElf_Sym symbol;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		symbols = elf_getdata(section, NULL);
		for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
			offer(file, &symbol, header.sh_link, &search);
	}
}
