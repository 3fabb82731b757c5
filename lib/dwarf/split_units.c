/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/split_units.h"

#include <dwarf.h>

#include "lib/base/dict.h"
#include "lib/dwarf/package.h"

/* An open file of split units, or a view of one unit in it. */
struct holding {
	struct debug_sections sections;
	struct dwarf_view view;
};

struct unit_path {
	uint64_t key; /* the unit's id */
	const char *path;
};

struct split_units {
	const struct debug_sections *binary;
	const struct split_places *places;
	bool surveyed; /* the places' files have been sorted into the next two */
	struct debug_sections *packages;
	size_t package_count;
	struct dict paths;
	struct holding *holdings;
	size_t holding_count;
};

struct skeleton {
	Dwarf_Die *die;
	uint64_t id;
};

void split_places_clear(struct split_places *places)
{
	for (size_t i = 0; i < places->file_count; i++)
		free(places->files[i]);
	for (size_t i = 0; i < places->directory_count; i++)
		free(places->directories[i]);
	free(places->files);
	free(places->directories);
	*places = (struct split_places){ 0 };
}

/*
 * Opens regular files only, since DWARF can name any path and opening a device has side effects. It
 * keeps no descriptor, as a program has more units than a process may have of those.
 */
static struct debug_sections open_file(const char *path)
{
	struct debug_sections sections = { 0 };
	struct stat status;
	AUTO_CLOSE int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
				    ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
				    : -1;
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);

	if (elf) {
		debug_sections_read(&sections, elf, DEBUG_FOR_SPLIT_UNITS);
		elf_cntl(elf, ELF_C_FDDONE);
	}
	return sections;
}

static void close_file(struct debug_sections *sections)
{
	Elf *elf = sections->elf;

	debug_sections_clear(sections);
	elf_end(elf);
}

struct split_units *split_units_new(const struct debug_sections *binary,
				    const struct split_places *places)
{
	struct split_units *units = NEW(struct split_units);

	*units = (struct split_units){ binary, places, .paths = DICT_OF(struct unit_path) };
	return units;
}

void split_units_free(struct split_units *units)
{
	if (!units)
		return;

	for (size_t i = 0; i < units->holding_count; i++) {
		dwarf_view_close(&units->holdings[i].view);
		close_file(&units->holdings[i].sections);
	}
	for (size_t i = 0; i < units->package_count; i++)
		close_file(&units->packages[i]);
	dict_clear(&units->paths);
	free(units->holdings);
	free(units->packages);
	free(units);
}

/* DWARF 4 has split units only as an extension by GNU, with attributes of its own. */
static Dwarf_Attribute *either(Dwarf_Die *unit, unsigned int standard, unsigned int extension,
			       Dwarf_Attribute *result)
{
	return dwarf_attr(unit, standard, result) ?: dwarf_attr(unit, extension, result);
}

const char *split_file_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

/* Steps to the next unit that is not a type's, and gives its id. `*unit` is NULL at first. */
static bool next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die, uint64_t *id)
{
	while (dwarf_get_units(dwarf, *unit, unit, NULL, NULL, die, NULL) == 0)
		if (dwarf_tag(die) == DW_TAG_compile_unit &&
		    dwarf_cu_info(*unit, NULL, NULL, NULL, NULL, id, NULL, NULL) == 0)
			return true;
	return false;
}

static void note_units(struct split_units *units, const struct debug_sections *file,
		       const char *path)
{
	struct dwarf_view view = dwarf_view_open(file->elf, file->bytes);
	Dwarf_Die die;
	uint64_t id;

	for (Dwarf_CU *unit = NULL; next_unit(view.dwarf, &unit, &die, &id);)
		((struct unit_path *)dict_put(&units->paths, &id))->path = path;
	dwarf_view_close(&view);
}

static void survey(struct split_units *units)
{
	for (size_t i = 0; i < units->places->file_count && !units->surveyed; i++) {
		struct debug_sections file = open_file(units->places->files[i]);

		if (file.bytes[DEBUG_CU_INDEX].left) {
			*APPEND(units->packages, units->package_count) = file;
			continue;
		}
		if (file.elf)
			note_units(units, &file, units->places->files[i]);
		close_file(&file);
	}
	units->surveyed = true;
}

static struct cursor section_from(struct cursor section, Dwarf_Attribute *base)
{
	Dwarf_Word offset = 0;

	if (base && dwarf_formudata(base, &offset) != 0)
		return (struct cursor){ 0 };
	take_bytes(&section, offset);
	return section;
}

/*
 * Looks for the unit in a file. Its addresses, and in DWARF 4 its ranges, stayed in the binary so
 * that the linker could relocate them. The view has them from where the skeleton says they begin.
 */
static bool find_in(struct split_units *units, const struct debug_sections *file,
		    struct skeleton skeleton, Dwarf_Die *result)
{
	const struct cursor *binary = units->binary->bytes;
	struct cursor bytes[DEBUG_SECTION_COUNT];
	Dwarf_Attribute base;
	struct dwarf_view view;
	uint64_t id;

	memcpy(bytes, file->bytes, sizeof(bytes));
	if (bytes[DEBUG_CU_INDEX].left ? !package_narrow(bytes, skeleton.id)
				       : !bytes[DEBUG_INFO].left)
		return false;

	bytes[DEBUG_ADDR] = section_from(binary[DEBUG_ADDR], either(skeleton.die, DW_AT_addr_base,
								    DW_AT_GNU_addr_base, &base));
	bytes[DEBUG_RANGES] = section_from(binary[DEBUG_RANGES],
					   dwarf_attr(skeleton.die, DW_AT_GNU_ranges_base, &base));
	view = dwarf_view_open(file->elf, bytes);
	for (Dwarf_CU *unit = NULL; next_unit(view.dwarf, &unit, result, &id);) {
		if (id == skeleton.id) {
			APPEND(units->holdings, units->holding_count)->view = view;
			return true;
		}
	}
	dwarf_view_close(&view);
	return false;
}

/* Takes over the path. */
static bool find_at(struct split_units *units, char *path, struct skeleton skeleton,
		    Dwarf_Die *result)
{
	struct debug_sections file = open_file(path);

	free(path);
	if (!find_in(units, &file, skeleton, result)) {
		close_file(&file);
		return false;
	}
	units->holdings[units->holding_count - 1].sections = file;
	return true;
}

/* Tries where the compiler wrote the file, and then where it would be if the build was moved. */
static bool find_by_name(struct split_units *units, struct skeleton skeleton, Dwarf_Die *result)
{
	Dwarf_Attribute attribute;
	const char *built_in =
		dwarf_formstring(dwarf_attr(skeleton.die, DW_AT_comp_dir, &attribute));
	const char *name = split_file_name(skeleton.die) ?: "";
	AUTO_FREE char *path =
		*name == '/' || !built_in ? xstrdup(name) : xasprintf("%s/%s", built_in, name);

	if (find_at(units, xstrdup(path), skeleton, result))
		return true;

	for (size_t i = 0; i < units->places->directory_count; i++) {
		const char *const rests[] = { path, name, base_name(name) };

		for (size_t k = 0; k < LENGTH(rests); k++)
			if (find_at(units,
				    xasprintf("%s/%s", units->places->directories[i], rests[k]),
				    skeleton, result))
				return true;
	}
	return false;
}

bool split_units_find(struct split_units *units, Dwarf_Die *die, Dwarf_Die *result)
{
	struct skeleton skeleton = { die, 0 };
	const struct unit_path *listed;

	if (dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, &skeleton.id, NULL, NULL) != 0)
		return false;

	survey(units);
	for (size_t i = 0; i < units->package_count; i++)
		if (find_in(units, &units->packages[i], skeleton, result))
			return true;

	listed = dict_get(&units->paths, &skeleton.id);
	if (listed && find_at(units, xstrdup(listed->path), skeleton, result))
		return true;
	return find_by_name(units, skeleton, result);
}
