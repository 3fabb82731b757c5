/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/bolt_support.h"

static bool has_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return file && elf_file_section(file, name, &header);
}

enum bolt_support bolt_support_of(const struct binary_files *files)
{
	const struct elf_file *code = files->code;
	GElf_Ehdr header;

	if (!gelf_getehdr(code->elf, &header) ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
		return BOLT_OTHER_MACHINE;
	if (code->segment_count && code->segments[code->segment_count - 1].address >> 63)
		return BOLT_KERNEL;
	if (has_section(code, ".go.buildinfo") || has_section(code, ".gopclntab"))
		return BOLT_GO;
	if (code->rewritten)
		return BOLT_ALREADY_APPLIED;
	if (!code->has_symtab && !(files->debug && files->debug->has_symtab))
		return BOLT_STRIPPED;
	return has_section(code, ".rela.text") ? BOLT_FULL : BOLT_WITHOUT_RELOCATIONS;
}

const char *bolt_support_text(enum bolt_support support)
{
	static const char *const texts[] = {
		[BOLT_FULL] = "BOLT can optimize it as it is built",
		[BOLT_WITHOUT_RELOCATIONS] =
			"BOLT can reorder its blocks; link it with -Wl,--emit-relocs to have its "
			"functions reordered too",
		[BOLT_ALREADY_APPLIED] =
			"BOLT wrote it, and can start again from the binary that it was made from",
		[BOLT_STRIPPED] = "it is stripped, and BOLT needs its symbols; give the unstripped "
				  "binary, or its debug file with --symbols",
		[BOLT_GO] = "it is a Go program, whose runtime's tables BOLT cannot rewrite; use "
			    "--with go",
		[BOLT_KERNEL] = "it is a kernel, for which BOLT needs options of its own; use "
				"'brprof export --format bolt'",
		[BOLT_OTHER_MACHINE] = "BOLT takes only x86-64 and arm64; use --with compiler",
	};

	return texts[support];
}

const char *const *bolt_layout_options(bool has_relocations)
{
	static const char *const options[] = { "-reorder-functions=cdsort",
					       "-reorder-blocks=ext-tsp",
					       "-split-functions",
					       "-split-all-cold",
					       "--enable-bat",
					       NULL };

	return has_relocations ? options : options + 1;
}
