/* SPDX-License-Identifier: BSD-2-Clause */
/* A file that code ran from, and what is known about its inside. */
#pragma once

#include "lib/base/dict.h"

#define BUILD_ID_MAX_SIZE 32
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX_SIZE + 1)

#define KERNEL_PATH "[kernel.kallsyms]"
#define VDSO_PATH "[vdso]"
#define JIT_PATH "[jit]"    /* one process's generated code; its offsets are addresses */
#define BPF_PREFIX "[bpf]/" /* and the name of one function, which holds the program's tag */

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
	char *name; /* the linkage name; empty if only its bounds are known */
};

/* A line of source, and the function that it is in. NULL and 0 mean unknown. */
struct position_frame {
	char *function; /* the linkage name, where there is one */
	char *file;
	uint32_t line;
	uint32_t column;
	uint32_t discriminator;
	uint32_t function_line;
};

/* The line of an instruction, and then the calls that it was inlined at, from the innermost. */
struct position {
	uint64_t key; /* the offset */
	struct position_frame *frames;
	size_t count;
};

/* A process that had the file mapped, through which it can be opened. */
struct mapping_process {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t since;  /* on the monotonic clock */
	uint32_t parent; /* likely to have the same root, and to last longer */
	uint32_t uid;
	uint32_t gid;
};

/* How to find the file. It lasts from the drain until the file has been read, and is not stored. */
struct origin {
	uint64_t device;
	uint64_t inode;
	uint64_t generation;
	struct mapping_process earliest;
	struct mapping_process latest;
	bool copied; /* the witness's range is anonymous, and only thought to hold the file's code
		      */
	uint64_t offset; /* of that code in the file */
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
	struct dict positions; /* resolved on request; neither stored nor merged */
};

/* The number of the binary in `binaries` with this one's identity, which is added if need be. */
uint32_t binaries_add(struct dict *binaries, const struct binary *identity);

void binary_clear(struct binary *binary);

/* Adding a segment or symbol that is already there changes nothing, but to give it a name. */
void binary_add_segment(struct binary *binary, const struct segment *segment);
void binary_add_symbol(struct binary *binary, uint64_t offset, uint64_t size, const char *name);

const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t offset);

/* NULL unless it has been resolved. */
const struct position *binary_position_at(const struct binary *binary, uint64_t offset);

/* Between offsets and the addresses that the file itself uses. False outside its code. */
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);

/* Whether a file's build id is the one that perf recorded, which may have been cut short. */
bool build_id_completes(const char *build_id, const char *recorded);

/* Whether the text, which may be cut short, names this build id. */
bool build_id_matches(const char *build_id, const char *text);
