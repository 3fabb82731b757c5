/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the files of a profile's binary again, later or on another machine, and only if they are
 * the very ones. It reads them in this process, so it is for the command line, not for the daemon.
 */
#pragma once

#include "lib/profile/binary.h"
#include "lib/symbols/elf_file.h"

/* Either may be NULL, and both may be one file. */
struct binary_files {
	struct elf_file *code;
	struct elf_file *debug; /* has a symbol table, or DWARF if that was asked for */
};

#define AUTO_BINARY_FILES __attribute__((cleanup(binary_files_close)))

void binary_files_close(struct binary_files *files);

struct finder;

/* `directory`, which may be NULL or a single file, is searched to any depth. */
int finder_new(const char *directory, struct finder **result);
void finder_free(struct finder *finder);
DEFINE_CLEANUP(struct finder *, finder_free);

/* Whether the user has named debuginfod servers. Without that, none is ever asked. */
bool finder_has_servers(void);

/*
 * Looks in the directory, at the binary's own path, where debug files are installed, and then asks
 * the servers. A binary whose file was never seen gets its segments from the one that is found.
 */
struct binary_files finder_find(struct finder *finder, struct binary *binary, bool wants_dwarf);
