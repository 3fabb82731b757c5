/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the files of a profile's binary, later or on another machine, by build id or fingerprint.
 * It parses them in this process, so it is for the command line and not for the daemon.
 */
#pragma once

#include "lib/profile/binary.h"
#include "lib/symbols/lines.h"

/* A binary's open files. Either may be NULL, and both may be the same file. */
struct binary_files {
	struct elf_file *code;
	struct elf_file *debug;   /* has a symbol table, or DWARF if that was asked for */
	struct debug_parts parts; /* sought only if DWARF was asked for */
};

#define AUTO_BINARY_FILES __attribute__((cleanup(binary_files_close)))

void binary_files_close(struct binary_files *files);

struct finder;

/* `directory` is searched to any depth. It may also be a single file, or empty for none. */
int finder_new(const char *directory, struct finder **result);
void finder_free(struct finder *finder);
DEFINE_CLEANUP(struct finder *, finder_free);

/* Whether DEBUGINFOD_URLS names any server. No server is asked otherwise. */
bool finder_has_servers(void);

/*
 * Looks in the directory, at the binary's own path, where debug files are installed, and then asks
 * the servers. A binary whose file was never seen gets its segments from the one that is found.
 */
struct binary_files finder_find(struct finder *finder, struct binary *binary, bool wants_dwarf);
