/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps BOLT from giving wrong file names. BOLT 19 and 22 rebuild each DWARF 5 line table's list of
 * files by name: an entry that has its unit's name becomes file 0, and any other new one gets the
 * next number. They do not renumber what refers to the list. That suits clang's lists, but in gcc's
 * the unit's own file comes twice, and file 0 often has a shorter name than the unit.
 */
#pragma once

#include "lib/base/base.h"

enum {
	FILE_TABLES_ABSENT, /* the file has no DWARF */
	FILE_TABLES_SOUND,
	FILE_TABLES_MENDED,
};

/*
 * If BOLT would renumber the input's files, writes a copy in which they are spelt so that it does
 * not. Both paths start from the directory. Gives one of the constants above, or -ENOTSUP with the
 * reason why BOLT cannot keep this DWARF.
 */
int file_tables_mend(int directory, const char *input, const char *copy);
