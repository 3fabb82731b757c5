/* SPDX-License-Identifier: BSD-2-Clause */
/* The subject is the binary to be optimized: the file that the user names. */
#pragma once

#include "lib/code/resolve.h"
#include "lib/symbols/functions.h"

struct subject {
	char *path; /* as the user wrote it */
	struct binary binary;
	struct binary_files files;
	uint64_t kernel_text; /* where a kernel's code begins; 0 for any other file */
};

#define AUTO_SUBJECT __attribute__((cleanup(subject_close)))

/* `symbols` is one more directory to search for the debug file. It may be empty. */
int subject_open(struct subject *subject, const char *path, const char *symbols, bool wants_dwarf);
void subject_close(struct subject *subject); /* leaves it zeroed */

/* The address of the one symbol of this name; 0 if there is none, or several. */
uint64_t subject_symbol(const struct subject *subject, const char *name);

bool subject_has_section(const struct subject *subject, const char *name);

/* Gives BOLT's command line, to free, if BOLT wrote the file; otherwise NULL. */
char *subject_bolt_command(const struct subject *subject);

/* Whether BOLT wrote the file, and had this boolean option set. */
bool subject_bolted_with(const struct subject *subject, const char *option);

uint64_t subject_code_size(const struct subject *subject);

/* The path of the subject's DWARF, to free, if that is in a separate file; otherwise NULL. */
char *subject_debug_path(const struct subject *subject);

/* Finds the function at an address; its size is 0 if none is known. The subject owns the name. */
struct function subject_function_at(const struct subject *subject, uint64_t address);
