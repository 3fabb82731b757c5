/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker programs that read function names from files, and what a forked worker gives them. */
#pragma once

#include "lib/locate/locate.h"
#include "lib/naming/file_names.h"
#include "lib/symbols/debug_file.h"

enum subject_kind {
	SUBJECT_OFFSETS,    /* an ELF file, for the functions at the wanted offsets */
	SUBJECT_WHOLE_FILE, /* an ELF file, for all its functions */
	SUBJECT_KNOWN,      /* a file that is as it was, and has nothing more to tell */
	SUBJECT_JIT_MAP,
};

/* A file to be read. */
struct subject {
	enum subject_kind kind;
	int fd; /* -1 if it could not be opened */
	int debug_fds[DEBUG_PLACES];
	const char *build_id; /* that it must have; may be empty */
	uint64_t stamp;
	uint64_t fingerprint; /* 0 unless it is known already */
	bool may_ask_again;   /* a stripped file can be read again, with its debug files */
	bool newer;           /* it was written after the recording that names it */
	struct offsets wanted;
};

/* Takes over the descriptor, which may be -1. The binary must outlast the subject. */
struct subject subject_of(const struct binary *binary, int fd);
void subject_clear(struct subject *subject);
#define AUTO_SUBJECT __attribute__((cleanup(subject_clear)))

/* Opens what may be debug files of a binary that has been read once. Gives false if none is. */
bool subject_open_debug_files(struct subject *subject, const struct binary *binary,
			      uint64_t recorded_at, const struct file_names *identity);

/* A report is a run of these, each followed by its fields. */
enum message {
	MESSAGE_TRYING = 1, /* the subject's index */
	MESSAGE_READING,    /* as put_reading writes it */
	MESSAGE_UNOPENED,
};

/* Reports which subject is next, so that the right one is blamed for a stall or a crash. */
int name_reader_announce(size_t index);

/* Reports on each subject in turn. It may replace the forked worker by a worker program. */
int name_reader_report(const struct subject *subjects, size_t count);

/* Has a worker program read one open subject, into bytes for take_reading. */
int name_reader_read(const struct subject *subject, struct buffer *reading, size_t limit);
