/* SPDX-License-Identifier: BSD-2-Clause */
/* A file that code ran from, and what is known about its inside. */
#pragma once

#include "lib/base/dict.h"

#define BUILD_ID_MAX_SIZE 32
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX_SIZE + 1)

#define KERNEL_PATH "[kernel.kallsyms]"
#define VDSO_PATH "[vdso]"

/* An executable PT_LOAD. */
struct segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

/* A sampled function, by offset in the file. */
struct symbol {
	uint64_t offset;
	uint64_t size;
	char *name;
};

/* A process that had the file mapped, through which it can be opened. */
struct witness {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t since; /* on the monotonic clock */
};

/* How to find the file. It lasts from the drain until the file has been read, and is not stored. */
struct origin {
	uint64_t device;
	uint64_t inode;
	uint64_t generation;
	struct witness earliest;
	struct witness latest;
};

struct binary {
	struct digest key; /* of the next three, and of the origin's inode */
	char *path;
	char build_id[BUILD_ID_TEXT_SIZE]; /* hex; empty if unknown */
	uint64_t fingerprint;              /* of its code; 0 if the file was not seen */
	struct origin origin;
	struct segment *segments;
	size_t segment_count;
	struct symbol *symbols; /* by offset */
	size_t symbol_count;
};

/* The number of the binary in `binaries` with this one's identity, which is added if need be. */
uint32_t binaries_add(struct dict *binaries, const struct binary *identity);

void binary_clear(struct binary *binary);

/* Adding a segment or symbol that is already there changes nothing. */
void binary_add_segment(struct binary *binary, const struct segment *segment);
void binary_add_symbol(struct binary *binary, uint64_t offset, uint64_t size, const char *name);

const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t offset);

/* Whether the text, which may be cut short, names this build id. */
bool build_id_matches(const char *build_id, const char *text);
