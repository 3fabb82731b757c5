/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading an ELF file. The file may be hostile, so the daemon does this only in a worker. */
#pragma once

#include <gelf.h>

#include "lib/base/base.h"

#define ELF_BUILD_ID_MAX_SIZE 32
#define ELF_MAX_SEGMENTS 64

/* An executable PT_LOAD. */
struct elf_segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

struct elf_file {
	Elf *elf;
	int fd;
	uint8_t *image; /* for a member of an archive: its bytes; `fd` is then the archive's */
	size_t image_size;
	char build_id[2 * ELF_BUILD_ID_MAX_SIZE + 1];
	struct elf_segment *segments;
	size_t segment_count;
	const char *debuglink; /* a file's name, with no directory; or NULL */
	uint32_t debuglink_crc;
	bool has_code; /* false for a debug file, which has only its segments' headers */
	bool has_symtab;
	bool has_dwarf;
	bool has_split_units; /* it is a .dwo file, a package, or an object file that has them */
	bool rewritten; /* BOLT wrote the file, so its build id does not identify its layout */
};

/* The descriptor stays the caller's, and must stay open. */
int elf_file_open(int fd, struct elf_file **result);

/*
 * Like elf_file_open, but each part is copied into memory when it is first used. elf_file_close can
 * then close the descriptor, and leaves those parts usable.
 */
int elf_file_open_unmapped(int fd, struct elf_file **result);
void elf_file_close(struct elf_file *file);

/* Like elf_file_open, for a file that lies at a page's start within another. It needs no `fd`
 * after. */
int elf_file_open_within(int fd, uint64_t offset, uint64_t size, struct elf_file **result);

/* Reads the file's bytes, as pread does. */
ssize_t elf_file_read(const struct elf_file *file, void *bytes, size_t size, uint64_t offset);

void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free);

/*
 * Tells apart files that share a build id, as BOLT's outputs do. It reads at most 8 MiB of each
 * executable segment, survives strip, and is never 0.
 */
uint64_t elf_file_fingerprint(const struct elf_file *file);

/* The first section of this name, and its header; NULL if there is none. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* Visits the bounds of functions, from the frame descriptions that strip has to leave in a file. */
typedef void bounds_visitor(uint64_t address, uint64_t size, void *context);
void eh_frame_visit(const struct elf_file *file, bounds_visitor *visit, void *context);

/* Separate debug files: where they are installed, and whether one belongs to a binary. */

#define DEBUG_PLACES 4

/*
 * Returns the path, to free, of one of the DEBUG_PLACES where a binary's debug file may be. Returns
 * NULL if that place needs a build id or a debuglink that the binary lacks.
 */
char *debug_file_path(int place, const char *binary_path, const char *build_id,
		      const char *debuglink);

bool debug_file_matches(const struct elf_file *debug, const struct elf_file *binary);

/* A link to the supplementary file, into which dwz moves the DWARF that several files share. */
struct supplement_link {
	const char *path; /* NULL if there is no link; may be relative to the file's directory */
	char id[2 * ELF_BUILD_ID_MAX_SIZE + 1];
};

struct supplement_link supplement_link_of(const struct elf_file *debug);

/* Gives the id by which links name the file: its build id, or in DWARF 5's form a checksum. */
void supplement_id_of(const struct elf_file *file, char id[2 * ELF_BUILD_ID_MAX_SIZE + 1]);
