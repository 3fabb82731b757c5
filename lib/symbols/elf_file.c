/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>

#include "lib/base/dict.h"
#include "lib/base/text.h"

/*
 * A segment of up to this size is fingerprinted whole. BOLT pads its segment with up to 6 MiB, so
 * sampled pieces could miss a small program's code.
 */
#define READ_WHOLE_SIZE (8 * MIB)
#define FINGERPRINT_PIECES 64
#define PIECE_SIZE (4 * KIB)

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) &&
		    streq(elf_strptr(file->elf, names, header->sh_name), name))
			return section;
	return NULL;
}

static bool has_contents(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return elf_file_section(file, name, &header) && header.sh_type != SHT_NOBITS;
}

static void read_sections(struct elf_file *file)
{
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &file->debuglink_crc);
	const void *id;
	ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	GElf_Shdr header;

	if (id_size > 0 && id_size <= ELF_BUILD_ID_MAX_SIZE)
		hex_encode(id, id_size, file->build_id);
	if (link && *link && !strchr(link, '/') && strlen(link) <= NAME_MAX)
		file->debuglink = link;
	file->has_code = !elf_file_section(file, ".text", &header) || header.sh_type != SHT_NOBITS;
	file->has_symtab = has_contents(file, ".symtab");
	file->has_dwarf = has_contents(file, ".debug_info") || has_contents(file, ".zdebug_info");
	file->has_split_units =
		has_contents(file, ".debug_info.dwo") || has_contents(file, ".zdebug_info.dwo");
	file->rewritten = elf_file_section(file, ".note.bolt_info", &header) ||
			  elf_file_section(file, ".bolt.org.text", &header);
}

/* `source` has the descriptor, and for a member the image, which it takes over. */
static int begin(struct elf_file source, Elf_Cmd command, struct elf_file **result)
{
	CLEANUP(elf_file_free) struct elf_file *file = NEW(struct elf_file);
	size_t count;

	elf_version(EV_CURRENT);
	*file = source;
	file->elf = file->image ? elf_memory((char *)file->image, file->image_size)
				: elf_begin(file->fd, command, NULL);
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || elf_getphdrnum(file->elf, &count) < 0)
		return fail(-ENOEXEC, "not an ELF file");

	read_sections(file);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(file->elf, (int)i, &header))
			return fail(-ENOEXEC, "its program headers are damaged");
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X) &&
		    file->segment_count < ELF_MAX_SEGMENTS)
			*APPEND(file->segments, file->segment_count) =
				(struct elf_segment){ header.p_offset, header.p_vaddr,
						      file->has_code ? header.p_filesz
								     : header.p_memsz };
	}

	*result = TAKE(file);
	return 0;
}

int elf_file_open(int fd, struct elf_file **result)
{
	return begin((struct elf_file){ .fd = fd }, ELF_C_READ_MMAP, result);
}

int elf_file_open_unmapped(int fd, struct elf_file **result)
{
	return begin((struct elf_file){ .fd = fd }, ELF_C_READ, result);
}

/* libelf changes the headers of an image in memory when it unpacks a section. */
int elf_file_open_within(int fd, uint64_t offset, uint64_t size, struct elf_file **result)
{
	void *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd,
			   (off_t)offset);

	if (image == MAP_FAILED)
		return fail_errno("cannot map it");
	return begin((struct elf_file){ .fd = fd, .image = image, .image_size = size }, ELF_C_NULL,
		     result);
}

ssize_t elf_file_read(const struct elf_file *file, void *bytes, size_t size, uint64_t offset)
{
	if (!file->image)
		return pread(file->fd, bytes, size, (off_t)offset);

	offset = min(offset, file->image_size);
	size = min(size, file->image_size - offset);
	memcpy(bytes, file->image + offset, size);
	return (ssize_t)size;
}

void elf_file_close(struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
	close_descriptor(&file->fd);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;

	elf_end(file->elf);
	if (file->image)
		munmap(file->image, file->image_size);
	free(file->segments);
	free(file);
}

/* Returns how many bytes at the segment's start are ELF headers, which strip rewrites. */
static uint64_t headers_within(const struct elf_file *file, const struct elf_segment *segment)
{
	GElf_Ehdr header;
	uint64_t end;

	if (!gelf_getehdr(file->elf, &header))
		return 0;
	end = header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize;
	if (header.e_phoff >= segment->offset && end - segment->offset <= segment->size)
		return end - segment->offset;
	return segment->offset ? 0 : min(header.e_ehsize, segment->size);
}

uint64_t elf_file_fingerprint(const struct elf_file *file)
{
	struct digest digest = { 0 };
	uint8_t piece[PIECE_SIZE];

	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];
		uint64_t stride = segment->size <= READ_WHOLE_SIZE
					  ? PIECE_SIZE
					  : segment->size / FINGERPRINT_PIECES + 1;

		digest_bytes(&digest, &segment->address, sizeof(segment->address));
		digest_bytes(&digest, &segment->size, sizeof(segment->size));
		for (uint64_t at = headers_within(file, segment); at < segment->size;
		     at += stride) {
			ssize_t size =
				elf_file_read(file, piece, min(PIECE_SIZE, segment->size - at),
					      segment->offset + at);

			if (size <= 0)
				break;
			digest_bytes(&digest, piece, size);
		}
	}
	return digest.low ?: 1;
}
