/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/file_tables.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/base/dict.h"
#include "lib/base/files.h"
#include "lib/symbols/elf_file.h"

#define NAMES_SECTION ".debug_line_str"
#define MD5_SIZE 16

/* A new value for the offset of an entry's name. */
struct patch {
	uint64_t key; /* where that offset lies in .debug_line */
	uint32_t name;
};

struct mender {
	const uint8_t *tables; /* the contents of .debug_line */
	size_t tables_size;
	struct buffer names; /* the contents of .debug_line_str, and then the new names */
	struct dict patches;
};

struct file_entry {
	const uint8_t *name_field; /* NULL unless the name is in .debug_line_str */
	uint64_t directory;
};

DEFINE_CLEANUP(Dwarf *, dwarf_end);

static void mender_clear(struct mender *mender)
{
	buffer_clear(&mender->names);
	dict_clear(&mender->patches);
}

/* Passes over a field, and gives its value if that is a number. An unknown form overruns. */
static uint64_t take_field(struct cursor *table, uint64_t form)
{
	switch (form) {
	case DW_FORM_data1:
		return take_u8(table);
	case DW_FORM_data2:
		return take_u16(table);
	case DW_FORM_data4:
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		return take_u32(table);
	case DW_FORM_data8:
		return take_u64(table);
	case DW_FORM_udata:
		return take_number(table);
	case DW_FORM_string:
		take_text(table);
		return 0;
	default:
		take_bytes(table, form == DW_FORM_data16 ? MD5_SIZE : UINT64_MAX);
		return 0;
	}
}

/* The list of directories, or that of files: the formats of an entry's fields, and the entries. */
struct entry_list {
	struct cursor formats;
	uint8_t field_count;
	uint64_t count;
};

static struct entry_list take_list_header(struct cursor *table)
{
	struct entry_list list = { .field_count = take_u8(table) };

	list.formats = *table;
	for (int i = 0; i < 2 * list.field_count; i++)
		take_number(table);
	list.count = min(take_number(table), table->left);
	return list;
}

static struct file_entry take_entry(struct cursor *table, struct entry_list list)
{
	struct file_entry entry = { 0 };

	for (int i = 0; i < list.field_count; i++) {
		uint64_t content = take_number(&list.formats), form = take_number(&list.formats);
		const uint8_t *field = table->next;
		uint64_t value = take_field(table, form);

		if (content == DW_LNCT_path && form == DW_FORM_line_strp && !table->overrun)
			entry.name_field = field;
		if (content == DW_LNCT_directory_index)
			entry.directory = value;
	}
	return entry;
}

/* Gives the entry's name, to free, or NULL if it is not in .debug_line_str. */
static char *name_of(const struct mender *mender, const struct file_entry *entry)
{
	struct cursor field = cursor_over(entry->name_field, sizeof(uint32_t));
	uint32_t offset = take_u32(&field);

	if (field.overrun || offset >= mender->names.size)
		return NULL;
	return xstrdup((const char *)mender->names.data + offset);
}

static void rename_entry(struct mender *mender, const struct file_entry *entry, const char *name)
{
	uint64_t field = entry->name_field - mender->tables;
	struct patch *patch = dict_put(&mender->patches, &field);

	patch->name = mender->names.size;
	put_text(&mender->names, name);
}

/* Spells a path differently: in full if its directory is given, or else with one more "./". */
static void respell(char **path, const char *directory)
{
	const char *base = base_name(*path);
	char *longer = directory && *directory == '/' && **path != '/'
			       ? xasprintf("%s/%s", directory, *path)
			       : xasprintf("%.*s./%s", (int)(base - *path), *path, base);

	free(*path);
	*path = longer;
}

/* Remembers a file, and gives whether it is the first with this directory and spelling. */
static bool is_new_file(struct dict *seen, uint64_t directory, const char *name)
{
	struct digest key = digest_of(name);
	uint32_t count = seen->count;

	digest_bytes(&key, &directory, sizeof(directory));
	return dict_add(seen, &key) == count;
}

/* Gives file 0 the unit's name, and each other file a name that no earlier one has. */
static bool mend_files(struct mender *mender, struct cursor *table, const char *unit_name,
		       const char *unit_directory)
{
	AUTO_DICT struct dict seen = DICT_OF(struct { struct digest key; });
	struct entry_list files = take_list_header(table);

	for (uint64_t i = 0; i < files.count; i++) {
		struct file_entry entry = take_entry(table, files);
		AUTO_FREE char *old = name_of(mender, &entry), *name = xstrdup(i ? old : unit_name);

		if (!old)
			return false;
		while (i && (streq(name, unit_name) || !is_new_file(&seen, entry.directory, name)))
			respell(&name, entry.directory ? NULL : unit_directory);
		if (!streq(name, old))
			rename_entry(mender, &entry, name);
	}
	return !table->overrun;
}

/* Gives false if the table cannot be understood. The header is that of DWARF 5, section 6.2.4. */
static bool mend_table(struct mender *mender, uint64_t offset, const char *unit_name)
{
	struct cursor table = cursor_over(mender->tables, mender->tables_size);
	AUTO_FREE char *unit_directory = NULL;
	struct entry_list directories;

	take_bytes(&table, offset);
	table = take_cursor(&table, take_u32(&table));
	if (take_u16(&table) < 5)
		return !table.overrun;

	take_bytes(&table, 2); /* the sizes of an address and of a segment selector */
	take_u32(&table);      /* the header's length */
	take_bytes(&table, 5); /* the parameters of the line program */
	take_bytes(&table, take_u8(&table) - 1); /* the standard opcodes' lengths */
	directories = take_list_header(&table);
	for (uint64_t i = 0; i < directories.count; i++) {
		struct file_entry directory = take_entry(&table, directories);

		if (i == 0)
			unit_directory = name_of(mender, &directory);
	}
	return mend_files(mender, &table, unit_name, unit_directory);
}

static int mend_tables(struct mender *mender, const struct elf_file *file)
{
	CLEANUP(dwarf_end) Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	Dwarf_Die die;
	uint8_t type;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL);) {
		const char *name = dwarf_diename(&die);
		Dwarf_Attribute attribute;
		Dwarf_Word offset;

		/* BOLT writes each split unit anew, at a path that the binary names. */
		if (dwarf_hasattr(&die, DW_AT_dwo_name) || dwarf_hasattr(&die, DW_AT_GNU_dwo_name))
			return fail(-ENOTSUP, "BOLT would write over files beside its .dwo files; "
					      "build without -gsplit-dwarf");
		if (type != DW_UT_compile ||
		    dwarf_formudata(dwarf_attr(&die, DW_AT_stmt_list, &attribute), &offset))
			continue;
		if (!mend_table(mender, offset, name ?: ""))
			return fail(-ENOTSUP,
				    "BOLT might mix up the files in the line table of %s; build "
				    "with -gdwarf-4",
				    name ?: "a unit");
	}
	return 0;
}

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	return lseek(fd, (off_t)offset, SEEK_SET) >= 0 && write_all(fd, bytes, size) == 0;
}

/* The longer section of names goes at the end of the copy, and its header is pointed there. */
static bool patch_copy(const struct mender *mender, const struct elf_file *file, int copy)
{
	GElf_Shdr tables, names;
	Elf_Scn *section = elf_file_section(file, NAMES_SECTION, &names);
	off_t end = lseek(copy, 0, SEEK_END);
	GElf_Ehdr header;

	if (end < 0 || !elf_file_section(file, ".debug_line", &tables) ||
	    !gelf_getehdr(file->elf, &header))
		return false;

	FOR_EACH(const struct patch, patch, &mender->patches)
		if (!write_at(copy, &patch->name, sizeof(patch->name),
			      tables.sh_offset + patch->key))
			return false;

	names.sh_offset = end;
	names.sh_size = mender->names.size;
	return write_at(copy, mender->names.data, mender->names.size, end) &&
	       write_at(copy, &names, sizeof(names),
			header.e_shoff + elf_ndxscn(section) * header.e_shentsize);
}

static int write_copy(const struct mender *mender, const struct elf_file *file, int directory,
		      const char *name)
{
	AUTO_CLOSE int copy = openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0700);

	if (copy < 0 || copy_whole_file(file->fd, copy) < 0 || !patch_copy(mender, file, copy))
		return fail(-EIO, "cannot write a copy of the binary in %s: %s",
			    temporary_directory(), strerror(errno));
	return FILE_TABLES_MENDED;
}

static int check_form(const struct elf_file *file)
{
	const char *identity = elf_getident(file->elf, NULL);
	GElf_Shdr header;

	if (!elf_file_section(file, ".debug_info", &header) || (header.sh_flags & SHF_COMPRESSED))
		return fail(-ENOTSUP, "BOLT cannot update it while it is compressed; see objcopy "
				      "--decompress-debug-sections");
	if (elf_file_section(file, ".gnu_debugaltlink", &header))
		return fail(-ENOTSUP, "BOLT cannot update what dwz has moved to another file");
	if (!identity || identity[EI_CLASS] != ELFCLASS64 ||
	    identity[EI_DATA] != (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB))
		return fail(-ENOTSUP, "the binary has another word size or byte order");
	return 0;
}

int file_tables_mend(int directory, const char *input, const char *copy)
{
	AUTO_CLOSE int fd = openat(directory, input, O_RDONLY | O_CLOEXEC);
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	__attribute__((cleanup(mender_clear))) struct mender mender = { .patches = DICT_OF(
										struct patch) };
	Elf_Data *tables, *names;
	GElf_Shdr header;
	int r = fd < 0 ? negative_errno() : elf_file_open(fd, &file);

	if (r < 0)
		return fail(-EIO, "cannot read %s: %s", input, error_text(r));
	if (!file->has_dwarf)
		return FILE_TABLES_ABSENT;
	r = check_form(file);
	if (r < 0)
		return r;

	tables = elf_getdata(elf_file_section(file, ".debug_line", &header), NULL);
	names = elf_getdata(elf_file_section(file, NAMES_SECTION, &header), NULL);
	if (tables) {
		mender.tables = tables->d_buf;
		mender.tables_size = tables->d_size;
	}
	if (names && names->d_buf)
		put_bytes(&mender.names, names->d_buf, names->d_size);

	r = mend_tables(&mender, file);
	if (r < 0)
		return r;
	return mender.patches.count ? write_copy(&mender, file, directory, copy)
				    : FILE_TABLES_SOUND;
}
