/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a fleet's ClickHouse is, and how to be let in. */
#pragma once

#include "lib/options/options.h"

#define FLEET_DATABASE_SIZE 65
#define FLEET_LIST_SIZE OPTION_TEXT_SIZE

/* It holds no secret, so it may be shown. */
struct fleet_url {
	char base[OPTION_TEXT_SIZE]; /* without the query; empty if there is no fleet */
	char database[FLEET_DATABASE_SIZE];
};

struct fleet_address {
	struct fleet_url url;
	char credentials_file[OPTION_TEXT_SIZE];
	char ca_file[OPTION_TEXT_SIZE];
};

/* For a struct fleet_address: all but its URL, for which each program has its own name. */
extern const struct option_spec fleet_access_options[];

/* Into a struct fleet_url. A failure never repeats the text, which may hold a password. */
int fleet_parse_url(const char *text, void *field);

/* Whether the text can stand in SQL as the name of a database or a cluster. */
bool fleet_is_identifier(const char *text);

/* Texts, each with its NUL, and then an empty one. Starts zeroed. */
struct fleet_list {
	char texts[FLEET_LIST_SIZE];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `text` is being declared */
#define FLEET_LIST_FOR_EACH(text, list)                                                            \
	for (const char *text = (list)->texts; *text; text += strlen(text) + 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* These add what the text has between its commas to a struct fleet_list. A label is KEY=VALUE. */
int fleet_add_hosts(const char *text, void *field);
int fleet_add_labels(const char *text, void *field);
