/* SPDX-License-Identifier: BSD-2-Clause */
/* One table of options gives their parsing, their help, and the keys of a configuration file. */
#pragma once

#include "lib/base/base.h"

#define OPTION_TEXT_SIZE 4096

enum option_type {
	OPTION_FLAG,     /* the field is a bool */
	OPTION_TEXT,     /* a char[OPTION_TEXT_SIZE], so that settings can be copied and compared */
	OPTION_NUMBER,   /* a uint64_t, as for a duration, a size and a time */
	OPTION_DURATION, /* in nanoseconds */
	OPTION_SIZE,
	OPTION_TIME,
	OPTION_CHOICE, /* an int: the index of the choice */
	OPTION_CUSTOM,
};

/* One option. A table of them ends with a row that has no name. */
struct option_spec {
	const char *name;
	const char *value; /* the value's name in the help */
	const char *help;
	enum option_type type;
	size_t offset;       /* the offset of the option's field in the settings */
	const char *initial; /* the default, as a user would write it */
	uint64_t low, high;
	const char *const *choices;
	int (*parse)(const char *text, void *field);
	char letter;

	/* If set, a bare number is refused and this unit suggested: a misreading loses data. */
	const char *needs_unit;

	bool once; /* refuse a second use, which would silently replace the first list */

	/* The words that `parse` takes, for the shells to complete; NULL after the last. */
	const char *(*name_choice)(size_t index);
};

/* A table with the settings that it fills. A list of them ends with one that has no table. */
struct option_group {
	const struct option_spec *specs;
	void *settings;
	const char *section; /* the group's section in a configuration file, or NULL */
};

struct usage {
	const char *command;
	const char *synopsis;
	const char *about;
	const char *examples;
	bool runs_command; /* the first operand ends the options */
	bool reads_files;  /* the operands name files */

	/* An optional callback for each option as it was typed. `text` is NULL for a flag. */
	void (*given)(const struct option_spec *spec, const char *text, void *context);
	void *context;
};

/* A `parse` for a bool that is true by default, and so needs a value on the command line too. */
int option_parse_yes_or_no(const char *text, void *field);

int option_set(const struct option_spec *spec, void *settings, const char *text);
void options_reset(const struct option_group *groups); /* sets every option to its default */

/*
 * Gives the index of the first operand. Exits after --help or --version, and with EXIT_USAGE and
 * one line after a mistake.
 *
 * --help=table is the help for man/fill.awk and completion/, in rows with tabs between the fields:
 *   synopsis|about|example  LINE
 *   operands                command|files
 *   option                  NAME LETTER VALUE CHOICES DEFAULT SECTION HELP
 */
int options_parse(const struct usage *usage, const struct option_group *groups, int argc,
		  char **argv);

/* Parses as options_parse does, for a command that takes no operand. */
void options_parse_all(const struct usage *usage, const struct option_group *groups, int argc,
		       char **argv);

void usage_error(const struct usage *usage, const char *format, ...) PRINTF(2, 3)
	__attribute__((noreturn));

/*
 * Reads an INI file into the settings of option tables. Letter case, spaces, quotes around a value,
 * and - or _ in a key make no difference. A failure names the line, and may leave the settings
 * changed in part.
 */
int ini_file_read(const char *path, const struct option_group *groups);
