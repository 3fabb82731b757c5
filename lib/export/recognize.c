/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells an earlier export, which a new one may replace, from any other file. */
#include "lib/export/formats.h"

#include <regex.h>
#include <zlib.h>

/* The bytes that are examined. The longest line must fit: a deep stack of C++ names. */
#define HEAD_SIZE (256 * KIB)
#define AUTOFDO_HEAD_SIZE 16

#define HEX "[0-9a-f]+"
/* What follows the last newline was cut off, and may be anything. */
#define EACH_LINE(pattern) "^(" pattern "\n)*[^\n]*$"

#define LLVM_LINE "([0-9]+|" HEX "->?" HEX ":[0-9]+|\\[[^\n]*\\])"

DEFINE_CLEANUP(gzFile, gzclose);

/* Patterns for the text formats. Some have no header, so each of their lines must match too. */
static const struct signature {
	const char *start;
	const char *lines; /* a pattern for every line, or NULL */
} signatures[] = {
	/* json */
	{ "^\\{[[:space:]]*\"version\": ?[0-9]+,[[:space:]]*\"source\": ?\"[^\"]*\","
	  "[[:space:]]*\"(predicted|mode|totals)\":" },
	/* html */
	{ "^<!DOCTYPE html>\n([^\n]*\n){1,10}<title>brprof</title>\n" },
	/* folded: a process that has no frames is a line without a semicolon */
	{ "^([^\n]*\n)*[^\n;]+;[^\n]+ [0-9]+\n", EACH_LINE("[^\n]+ [0-9]+") },
	/* bolt */
	{ "^[BFf] ", EACH_LINE("[BFf]( (X:0|" HEX ")){2}( [0-9]+){1,2}") },
	/* llvm, and the llvm-cs of earlier releases */
	{ "^([^\n]*\n)*" HEX "-" HEX ":[0-9]+\n", EACH_LINE(LLVM_LINE) },
};

static bool matches(const char *text, const char *pattern)
{
	regex_t regex;
	bool found;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	found = regexec(&regex, text, 0, NULL, 0) == 0;
	regfree(&regex);
	return found;
}

static bool is_text_export(const char *text)
{
	for (size_t i = 0; i < LENGTH(signatures); i++)
		if ((!signatures[i].lines || matches(text, signatures[i].lines)) &&
		    matches(text, signatures[i].start))
			return true;
	return false;
}

/* A pprof export is gzipped, and begins with a measure whose name and unit are strings 1 and 2. */
static bool is_pprof(int fd)
{
	static const uint8_t expected[] = { 0x0a, 0x04, 0x08, 0x01, 0x10, 0x02 };
	CLEANUP(gzclose) gzFile file = gzdopen(dup(fd), "r");
	uint8_t start[sizeof(expected)];

	return file && gzread(file, start, sizeof(start)) == sizeof(start) && !gzdirect(file) &&
	       memcmp(start, expected, sizeof(start)) == 0;
}

/* Files of -fprofile-generate have the same magic, but no summary or table of names next. */
static bool is_autofdo(const char *head)
{
	return memcmp(head, "adcg", 4) == 0 && memcmp(head + 8, "\0\0\0\0\0\0\0", 7) == 0 &&
	       (head[15] == '\xaa' || head[15] == '\xa8');
}

bool is_gcc_or_go_profile(int fd)
{
	char head[AUTOFDO_HEAD_SIZE] = "";

	return pread(fd, head, sizeof(head), 0) > 0 && (is_pprof(fd) || is_autofdo(head));
}

bool is_export(int fd)
{
	AUTO_FREE char *head = allocate(HEAD_SIZE + 1, 1);

	if (pread(fd, head, HEAD_SIZE, 0) <= 0)
		return false;
	return is_pprof(fd) || is_autofdo(head) || is_text_export(head);
}
