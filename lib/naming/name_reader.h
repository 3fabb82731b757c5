/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker program that reads function names from files, and what a forked worker gives it. */
#pragma once

#include "lib/locate/locate.h"
#include "lib/naming/file_names.h"
#include "lib/symbols/elf_file.h"

enum name_request_kind {
	NAME_REQUEST_OFFSETS,    /* an ELF file, for the functions at the wanted offsets */
	NAME_REQUEST_WHOLE_FILE, /* an ELF file, for all its functions */
	NAME_REQUEST_KNOWN,      /* an unchanged file whose wanted offsets are all cached */
	NAME_REQUEST_JIT,        /* a JIT compiler's map or dump */
};

/* An open file, and what is to be read from it. */
struct name_request {
	enum name_request_kind kind;
	int fd; /* -1 if the file could not be opened */
	int debug_fds[DEBUG_PLACES];
	const char *build_id; /* the build id that the file must have; may be empty */
	uint64_t stamp;
	uint64_t fingerprint; /* 0 unless it is known already */
	bool may_ask_again;   /* a stripped file can be read again, with its debug files */
	bool newer;           /* the file was written after the recording that names it */
	struct offsets wanted;
	struct cursor question; /* for a JIT compiler's file, from put_jit_question */
};

/* Takes over the descriptor, which may be -1. The binary must outlive the request. */
struct name_request name_request_of(const struct binary *binary, int fd);
void name_request_clear(struct name_request *request);
#define AUTO_NAME_REQUEST __attribute__((cleanup(name_request_clear)))

/* Opens the possible debug files of a binary that has been read once. False if there is none. */
bool name_request_open_debug_files(struct name_request *request, const struct binary *binary,
				   uint64_t recorded_at, const struct file_names *identity);

/* A report is a sequence of these messages, each followed by its fields. */
enum message {
	MESSAGE_TRYING = 1, /* followed by the request's index */
	MESSAGE_NAMES,      /* followed by what put_file_names writes, or a JIT's answer */
	MESSAGE_UNOPENED,
	MESSAGE_STARTING, /* all files are open; a failure before the next message is no file's */
};

/* Reports which request is next, so that the right one is blamed for a stall or a crash. */
int name_reader_announce(size_t index);

/* Reports on each request in turn. It may replace the forked worker by a worker program. */
int name_reader_report(const struct name_request *requests, size_t count);

/* Has a worker program read one open request, into bytes for take_file_names. */
int name_reader_read(const struct name_request *request, struct buffer *names, size_t limit);
