/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads the code and lines of a profile's binaries when they are asked for. A report shows a few
 * rows of very many, and only those are worth the time that DWARF takes.
 */
#pragma once

#include "lib/code/binary_files.h"
#include "lib/code/disassembler.h"

struct code_reader;

/*
 * `symbols` is the directory for finder_new. If it is NULL, the reader opens no file and so finds
 * nothing, as befits the daemon. The profile must outlast the reader.
 */
int code_reader_new(struct profile *profile, const char *symbols, bool att_syntax,
		    struct code_reader **result);
void code_reader_free(struct code_reader *reader);

/*
 * These two results last until the reader is asked about another binary. The disassembler is NULL
 * if the code was not found.
 */
const struct binary_files *code_reader_files(struct code_reader *reader,
					     const struct binary *binary);
struct disassembler *code_reader_disassembler(struct code_reader *reader,
					      const struct binary *binary);

/* The source frames at an offset, or NULL if unknown. They last as long as the reader. */
const struct position_frame *code_reader_frames(struct code_reader *reader,
						const struct binary *binary, uint64_t offset,
						size_t *count);

/*
 * Gives a copy of the location for which location_position answers, if there is DWARF. The copy
 * points to the reader's own copy of the binary, so use it only for naming.
 */
struct location code_reader_resolve(struct code_reader *reader, const struct location *location);

/* Gives the location of another offset in the same function. It lasts as long as the reader. */
struct location code_reader_move(struct code_reader *reader, struct location location,
				 uint64_t offset);
