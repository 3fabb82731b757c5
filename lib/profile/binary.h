/* SPDX-License-Identifier: BSD-2-Clause */
/* A file that code ran from, with its segments, its sampled symbols and their source lines. */
#pragma once

#include "lib/base/dict.h"

#define BUILD_ID_MAX_SIZE 32
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX_SIZE + 1)

#define KERNEL_PATH "[kernel.kallsyms]"
#define VDSO_PATH "[vdso]"
#define JIT_PATH "[jit]"    /* one process's generated code; its offsets are addresses */
#define BPF_PREFIX "[bpf]/" /* followed by a function's name, with its program's tag */

/* An executable segment of an ELF file, as its PT_LOAD header describes it. */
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

	/*
	 * NULL unless the code is known to be shared by several functions. Then it lists the others
	 * that have names, and ends in NULL. Like positions, it is neither stored nor merged.
	 */
	char **folded_with;
};

/* A line of source, and the function that it is in. NULL and 0 mean unknown. */
struct position_frame {
	char *function; /* the linkage name, where there is one */
	char *file;
	uint32_t line;
	uint32_t column;
	uint32_t discriminator;
	uint32_t function_line;
	bool wrapper; /* Go's compiler made the function, and Go's profiles leave it out */
};

/* The line of an instruction, and then the calls that it was inlined at, from the innermost. */
struct position {
	uint64_t key; /* the instruction's offset in the file */
	struct position_frame *frames;
	size_t count;
};

/* A process that had the file mapped, through which it can be opened. */
struct mapping_process {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t since;  /* when the file was known to be mapped, on the monotonic clock */
	uint32_t parent; /* likely to have the same root directory, and to live longer */
	uint32_t uid;
	uint32_t gid;
};

/* How to find a binary's file. It is kept from the drain until the file is read, and not stored. */
struct origin {
	uint64_t device;
	uint64_t inode;
	uint64_t generation;
	struct mapping_process earliest;
	struct mapping_process latest;
	bool copied;     /* the processes map anonymous memory that is thought to copy the file */
	uint64_t offset; /* where the copied code lies in the file */
};

struct binary {
	struct digest key; /* a digest of the path, build id, fingerprint and origin's inode */
	char *path;
	char build_id[BUILD_ID_TEXT_SIZE]; /* hex; empty if unknown */
	uint64_t fingerprint;              /* a hash of the code; 0 if the file was not seen */
	struct origin origin;
	struct segment *segments;
	size_t segment_count;
	struct symbol *symbols; /* ordered by offset */
	size_t symbol_count;
	bool late;              /* its symbols also name samples of earlier profiles; not stored */
	struct dict positions;  /* resolved on request; neither stored nor merged */
	struct dict name_order; /* made when names are first shortened; likewise */
};

/* The number of the binary in `binaries` with this one's identity, which is added if need be. */
uint32_t binaries_add(struct dict *binaries, const struct binary *identity);

void binary_clear(struct binary *binary);

/* Adding a segment or symbol twice changes nothing, except that a nameless symbol gets the name. */
void binary_add_segment(struct binary *binary, const struct segment *segment);
void binary_add_symbol(struct binary *binary, uint64_t offset, uint64_t size, const char *name);

/* Adds those symbols of `from` that have a flag in `wanted`, or all if that is NULL. */
void binary_copy_symbols(struct binary *into, const struct binary *from, const bool *wanted);

/*
 * Notes that the symbol at this offset stands for several identical functions, and calls it `name`
 * unless that is NULL. A symbol that is known to be folded stays as it is.
 */
void binary_fold_symbol(struct binary *binary, uint64_t offset, const char *name,
			const char *const *others, size_t count);

const struct segment *binary_segment_at(const struct binary *binary, uint64_t offset);
const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t offset);

/* binary_symbol_at, but it first tries `likely`, which is one of the binary's symbols or NULL. */
const struct symbol *binary_symbol_near(const struct binary *binary, uint64_t offset,
					const struct symbol *likely);

/* Gives the source position of the instruction at this offset, or NULL if it was not resolved. */
const struct position *binary_position_at(const struct binary *binary, uint64_t offset);

/* Whether the sampled functions look like Go's. Every whole stack of Go's ends in its runtime. */
bool binary_seems_go(const struct binary *binary);

/* These convert between file offsets and the file's own addresses. They fail outside its code. */
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);

/* Whether a file's build id is the one that perf recorded, which may have been cut short. */
bool build_id_completes(const char *build_id, const char *recorded);

/* Whether `text` is this build id or the start of it, in any letter case. */
bool build_id_matches(const char *build_id, const char *text);
