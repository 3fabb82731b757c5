/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/entries.h"

#include <dwarf.h>

#define MAX_CHAIN_LENGTH 16

/*
 * libdw looks up DWARF 5's references to a supplementary file in the file that has them. It is
 * right about GNU's form, which differs only in that its size is that of the unit's offsets.
 */
bool entry_follow(Dwarf_Die *entry, unsigned int attribute)
{
	Dwarf_Attribute reference;
	uint8_t size = 0;

	if (!dwarf_attr(entry, attribute, &reference))
		return false;
	if (reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8) {
		dwarf_cu_info(entry->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
		if (size !=
		    (reference.form == DW_FORM_ref_sup4 ? sizeof(uint32_t) : sizeof(uint64_t)))
			return false;
		reference.form = DW_FORM_GNU_ref_alt;
	}
	return dwarf_formref_die(&reference, entry);
}

bool entry_seek(Dwarf_Die *entry, unsigned int attribute)
{
	for (int length = 0; length < MAX_CHAIN_LENGTH; length++) {
		if (dwarf_hasattr(entry, attribute))
			return true;
		if (!entry_follow(entry, dwarf_hasattr(entry, DW_AT_abstract_origin)
						 ? DW_AT_abstract_origin
						 : DW_AT_specification))
			break;
	}
	return false;
}

static Dwarf_Attribute *inherited(Dwarf_Die entry, unsigned int attribute, Dwarf_Attribute *result)
{
	return entry_seek(&entry, attribute) ? dwarf_attr(&entry, attribute, result) : NULL;
}

const char *entry_text(const Dwarf_Die *entry, unsigned int attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(inherited(*entry, attribute, &found));
}

uint32_t entry_number(const Dwarf_Die *entry, unsigned int attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(inherited(*entry, attribute, &found), &number) ? 0 : number;
}

const char *entry_function_name(const Dwarf_Die *function)
{
	static const unsigned int names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					      DW_AT_name };
	Dwarf_Attribute found;

	for (size_t i = 0; i < LENGTH(names); i++)
		if (inherited(*function, names[i], &found))
			return dwarf_formstring(&found);
	return NULL;
}
