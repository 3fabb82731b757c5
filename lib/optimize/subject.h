/* SPDX-License-Identifier: BSD-2-Clause */
/* The binary that an optimizer's profile is for: the file that the user names. */
#pragma once

#include "lib/code/binary_files.h"
#include "lib/profile/offsets.h"
#include "lib/symbols/functions.h"

struct subject {
	const char *path; /* as the user wrote it */
	struct binary binary;
	struct binary_files files;
	uint64_t kernel_text; /* where a kernel's code begins; 0 for any other file */
};

#define AUTO_SUBJECT __attribute__((cleanup(subject_close)))

/* `symbols`, which may be NULL, is one more place to look for its debug file. */
int subject_open(struct subject *subject, const char *path, const char *symbols, bool wants_dwarf);
void subject_close(struct subject *subject);

/* The address of the one symbol of this name; 0 if there is none, or several. */
uint64_t subject_symbol(const struct subject *subject, const char *name);

bool subject_has_section(const struct subject *subject, const char *name);

/* Whether it names this text among its compilers; false if it names none. */
bool subject_mentions_compiler(const struct subject *subject, const char *text);

/* Whether BOLT wrote the file, and had this boolean option set. */
bool subject_bolted_with(const struct subject *subject, const char *option);

uint64_t subject_code_size(const struct subject *subject);

/* The path of its DWARF, to free, if that is in a file of its own; else NULL. */
char *subject_debug_path(const struct subject *subject);

/* Makes subject_function_at answer for these addresses. */
void subject_name(struct subject *subject, const struct offsets *addresses);

/* The size is 0 if none is known. The name stays the subject's. */
struct function subject_function_at(const struct subject *subject, uint64_t address);
