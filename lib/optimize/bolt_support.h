/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether BOLT can optimize a binary as it is built, and with which options. */
#pragma once

#include "lib/code/binary_files.h"

enum bolt_support {
	BOLT_FULL,
	BOLT_WITHOUT_RELOCATIONS, /* blocks can be reordered, but functions stay in place */
	BOLT_ALREADY_APPLIED,     /* BOLT wrote the file, and can only start again from its input */
	BOLT_STRIPPED,
	BOLT_GO,
	BOLT_KERNEL,
	BOLT_OTHER_MACHINE,
};

/* `files->code` must not be NULL. The symbol table may be in either file. */
enum bolt_support bolt_support_of(const struct binary_files *files);

/* Gives a clause about the binary, which it calls "it", with the remedy if there is one. */
const char *bolt_support_text(enum bolt_support support);

/* Gives llvm-bolt's options for the best layout that it can give a binary, up to a NULL. */
const char *const *bolt_layout_options(bool has_relocations);
