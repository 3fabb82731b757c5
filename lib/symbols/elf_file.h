/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading an ELF file. The file may be hostile, so the daemon does this only in a worker. */
#pragma once

#include "lib/base/base.h"

#define ELF_BUILD_ID_MAX_SIZE 32

/* An executable PT_LOAD. */
struct elf_segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

struct elf_function {
	uint64_t offset;
	uint64_t size;
	const char *name; /* lives as long as the file is open; NULL if there is no function */
};

struct elf_file {
	struct Elf *elf;
	int fd;
	char build_id[2 * ELF_BUILD_ID_MAX_SIZE + 1];
	struct elf_segment *segments;
	size_t segment_count;
};

/* The descriptor stays the caller's, and must stay open. */
int elf_file_open(int fd, struct elf_file **result);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free);

/*
 * Tells apart files that share a build id, as BOLT's outputs do. It reads at most 256 KiB of each
 * executable segment, survives strip, and is never 0.
 */
uint64_t elf_file_fingerprint(const struct elf_file *file);

/* The innermost function at each of the file offsets, which must be in ascending order. */
void elf_file_functions(const struct elf_file *file, const uint64_t *offsets, size_t count,
			struct elf_function *functions);
