/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/debug_links.h"

#include <endian.h>

#include "lib/symbols/elf_file.h"

/*
 * The section's name loses its leading dot, which takes one write. Removing the section would move
 * others, and most tools that do so break BOLT's output. BOLT writes only little-endian files.
 */
static int rename_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);
	GElf_Ehdr layout;
	uint32_t shorter;

	if (!section || !gelf_getehdr(file->elf, &layout))
		return 0;

	shorter = htole32(header.sh_name + 1);
	if (pwrite(file->fd, &shorter, sizeof(shorter),
		   (off_t)(layout.e_shoff + elf_ndxscn(section) * layout.e_shentsize)) < 0)
		return fail_errno("cannot change BOLT's output");
	return 0;
}

int debug_links_disable(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	int r = fd < 0 ? negative_errno() : elf_file_open(fd, &file);

	if (r < 0)
		return fail(r, "cannot read BOLT's output: %s", error_text(r));
	r = rename_section(file, ".gnu_debuglink");
	if (r < 0)
		return r;
	return rename_section(file, ".gnu_debugdata");
}
