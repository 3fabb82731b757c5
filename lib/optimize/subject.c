/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/subject.h"

#include "lib/base/files.h"

static int check_kind(const struct elf_file *file, const char *path)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN) || !file->segment_count)
		return fail(-ENOEXEC, "%s is no executable, shared object or vmlinux", path);
	if (!file->has_code)
		return fail(-ENOEXEC,
			    "%s holds only debug information; give it to --symbols, and "
			    "name the binary itself",
			    path);
	return 0;
}

static int identify(struct binary *binary, const char *path)
{
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;
	int r;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return fail(-EINVAL, "%s is not a regular file", path);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	binary->path = fd < 0 ? NULL : realpath(path, NULL);
	if (!binary->path)
		return fail_errno("cannot open %s", path);

	r = elf_file_open(fd, &file);
	if (r < 0)
		return fail(r, "cannot read %s: %s", path, error_text(r));

	fill_text(binary->build_id, sizeof(binary->build_id), file->build_id);
	binary->fingerprint = elf_file_fingerprint(file);
	return check_kind(file, path);
}

/* Returns where a kernel's code begins, which is always in the upper half of the addresses. */
static uint64_t find_kernel_text(const struct subject *subject)
{
	for (size_t i = 0; i < subject->binary.segment_count; i++) {
		uint64_t address = subject->binary.segments[i].address;

		if (address >> 63)
			return subject_symbol(subject, "_text")		   ?:
				       subject_symbol(subject, "_stext") ?:
									     address;
	}
	return 0;
}

int subject_open(struct subject *subject, const char *path, const char *symbols, bool wants_dwarf)
{
	CLEANUP(finder_free) struct finder *finder = NULL;
	int r;

	subject->path = xstrdup(path);
	r = identify(&subject->binary, path);
	if (r < 0)
		return r;
	r = finder_new(symbols, &finder);
	if (r < 0)
		return r;

	subject->files = finder_find(finder, &subject->binary, wants_dwarf);
	if (!subject->files.code)
		return fail(-EAGAIN, "%s changed while it was being read", path);

	subject->kernel_text = find_kernel_text(subject);
	return 0;
}

void subject_close(struct subject *subject)
{
	binary_files_close(&subject->files);
	binary_clear(&subject->binary);
	free(subject->path);
	*subject = (struct subject){ 0 };
}

uint64_t subject_symbol(const struct subject *subject, const char *name)
{
	const struct elf_file *file = subject->files.debug ?: subject->files.code;
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(elf_file_section(file, ".symtab", &header), NULL);
	uint64_t address = 0;
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		if (!streq(elf_strptr(file->elf, header.sh_link, symbol.st_name), name))
			continue;
		if (address)
			return 0;
		address = symbol.st_value;
	}
	return address;
}

bool subject_has_section(const struct subject *subject, const char *name)
{
	GElf_Shdr header;

	return elf_file_section(subject->files.code, name, &header) ||
	       (subject->files.debug && elf_file_section(subject->files.debug, name, &header));
}

/* Whether a word turns on a boolean option of LLVM: one dash or two, and perhaps a value. */
static bool sets_option(const char *word, const char *option)
{
	const char *rest = *word == '-' ? startswith(word + strspn(word, "-"), option) : NULL;

	return rest && (!*rest || (*rest == '=' && rest[1] && strchr("1tT", rest[1])));
}

/* BOLT stores its command line in a note. */
char *subject_bolt_command(const struct subject *subject)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(subject->files.code, ".note.bolt_info", &header);
	Elf_Data *data = elf_getdata(section, NULL);
	size_t name_at, text_at;
	GElf_Nhdr note;

	if (!data || !gelf_getnote(data, 0, &note, &name_at, &text_at))
		return NULL;
	return must(strndup((const char *)data->d_buf + text_at, note.n_descsz));
}

bool subject_bolted_with(const struct subject *subject, const char *option)
{
	AUTO_FREE char *text = subject_bolt_command(subject);

	for (char *rest = text, *word; (word = strsep(&rest, " "));)
		if (sets_option(word, option))
			return true;
	return false;
}

uint64_t subject_code_size(const struct subject *subject)
{
	Elf *elf = subject->files.code->elf;
	uint64_t size = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			size += header.sh_size;
	if (size)
		return size;

	for (size_t i = 0; i < subject->binary.segment_count; i++)
		size += subject->binary.segments[i].size;
	return size;
}

char *subject_debug_path(const struct subject *subject)
{
	const struct elf_file *debug = subject->files.debug;

	if (!debug || debug == subject->files.code)
		return NULL;
	return read_link("/proc/self/fd/%d", debug->fd);
}

struct function subject_function_at(const struct subject *subject, uint64_t address)
{
	const struct symbol *symbol = NULL;
	uint64_t offset;

	if (binary_offset_of(&subject->binary, address, &offset))
		symbol = binary_symbol_at(&subject->binary, offset);
	if (!symbol)
		return (struct function){ 0 };
	return (struct function){ address - (offset - symbol->offset), symbol->size, symbol->name };
}
