/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Linkers lay stubs out in different ways and orders, but every stub jumps through a slot, and the
 * slot's relocation says where to.
 */
#include "lib/symbols/plt.h"

#include "lib/base/dict.h"

#define STUB_SIZE 16
#define SHORT_STUB_SIZE 8
#define JUMP_SIZE 6 /* jmp *slot(%rip) */

static const char *const table_names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
static const uint8_t jump_opcode[] = { 0xff, 0x25 };

struct stub_table {
	uint64_t address;
	const uint8_t *code;
	size_t size;
	size_t stub_size;
};

struct slot {
	uint64_t key;
	GElf_Rela relocation;
};

struct plt {
	const struct elf_file *file;
	struct stub_table tables[LENGTH(table_names)];
	struct dict slots; /* read when the first stub is asked for, as are the next two */
	Elf_Data *symbols;
	size_t names;
	bool indexed;
};

/* Tells a stub's size from its code: not every linker records it. A short one starts with jmp. */
static size_t stub_size_of(const char *name, const Elf_Data *code)
{
	const uint8_t *bytes = code->d_buf;

	if (streq(name, ".plt.got") && code->d_size >= SHORT_STUB_SIZE &&
	    memcmp(bytes, jump_opcode, sizeof(jump_opcode)) == 0 &&
	    (code->d_size < STUB_SIZE ||
	     memcmp(bytes + SHORT_STUB_SIZE, jump_opcode, sizeof(jump_opcode)) == 0))
		return SHORT_STUB_SIZE;
	return STUB_SIZE;
}

struct plt *plt_new(const struct elf_file *file)
{
	struct plt *plt = NEW(struct plt);
	GElf_Ehdr file_header;

	plt->file = file;
	plt->slots = DICT_OF(struct slot);
	if (!gelf_getehdr(file->elf, &file_header) || file_header.e_machine != EM_X86_64)
		return plt;

	for (size_t i = 0; i < LENGTH(table_names); i++) {
		GElf_Shdr header = { 0 };
		Elf_Data *code = elf_getdata(elf_file_section(file, table_names[i], &header), NULL);

		if (code && code->d_buf)
			plt->tables[i] =
				(struct stub_table){ header.sh_addr, code->d_buf, code->d_size,
						     stub_size_of(table_names[i], code) };
	}
	return plt;
}

void plt_free(struct plt *plt)
{
	if (plt)
		dict_clear(&plt->slots);
	free(plt);
}

static void index_relocations(struct plt *plt, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(plt->file, name, &header), NULL);
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		uint32_t type = GELF_R_TYPE(relocation.r_info);

		if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
		    type == R_X86_64_IRELATIVE)
			((struct slot *)dict_put(&plt->slots, &relocation.r_offset))->relocation =
				relocation;
	}
}

static void index_slots(struct plt *plt)
{
	GElf_Shdr header = { 0 };

	plt->symbols = elf_getdata(elf_file_section(plt->file, ".dynsym", &header), NULL);
	plt->names = header.sh_link;
	index_relocations(plt, ".rela.plt");
	index_relocations(plt, ".rela.dyn");
	plt->indexed = true;
}

/* Names a stub for one of the file's own indirect functions, after the function's resolver. */
static const char *resolver_name(const struct plt *plt, uint64_t address)
{
	const char *best = NULL;
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(plt->symbols, i, &symbol); i++) {
		const char *name;

		if (symbol.st_value != address || GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
			continue;
		name = elf_strptr(plt->file->elf, plt->names, symbol.st_name);
		if (name && (!best || GELF_ST_BIND(symbol.st_info) == STB_GLOBAL) &&
		    (!best || strspn(name, "_") <= strspn(best, "_")))
			best = name;
	}
	return best;
}

static const char *target_of(struct plt *plt, uint64_t slot_address)
{
	const struct slot *slot;
	GElf_Sym symbol;

	if (!plt->indexed)
		index_slots(plt);
	slot = dict_get(&plt->slots, &slot_address);
	if (!slot || !plt->symbols)
		return NULL;
	if (GELF_R_TYPE(slot->relocation.r_info) == R_X86_64_IRELATIVE)
		return resolver_name(plt, slot->relocation.r_addend);
	if (!gelf_getsym(plt->symbols, (int)GELF_R_SYM(slot->relocation.r_info), &symbol))
		return NULL;
	return elf_strptr(plt->file->elf, plt->names, symbol.st_name);
}

static char *name_stub(struct plt *plt, const uint8_t *code, const struct function *stub)
{
	for (size_t at = 0; at + JUMP_SIZE <= stub->size; at++) {
		const char *target;
		int32_t distance;

		if (memcmp(code + at, jump_opcode, sizeof(jump_opcode)) != 0)
			continue;
		memcpy(&distance, code + at + sizeof(jump_opcode), sizeof(distance));
		target = target_of(plt, stub->address + at + JUMP_SIZE + distance);
		if (target && *target)
			return xasprintf("%.4096s@plt", target);
	}
	return xstrdup("");
}

bool plt_stub_at(struct plt *plt, uint64_t address, struct function *stub)
{
	for (size_t i = 0; i < LENGTH(plt->tables); i++) {
		const struct stub_table *table = &plt->tables[i];
		uint64_t at = address - table->address;

		if (at >= table->size)
			continue;
		at -= at % table->stub_size;
		stub->address = table->address + at;
		stub->size = min(table->stub_size, table->size - at);
		stub->name = name_stub(plt, table->code + at, stub);
		return true;
	}
	return false;
}

void plt_visit(const struct plt *plt, bounds_visitor *visit, void *context)
{
	for (size_t i = 0; i < LENGTH(plt->tables); i++) {
		const struct stub_table *table = &plt->tables[i];

		for (size_t at = 0; at < table->size; at += table->stub_size)
			visit(table->address + at, table->stub_size, context);
	}
}
