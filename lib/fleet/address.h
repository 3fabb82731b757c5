/* SPDX-License-Identifier: BSD-2-Clause */
/* The address of a fleet's ClickHouse server, and the options for logging in to it. */
#pragma once

#include "lib/options/options.h"

#define FLEET_DATABASE_SIZE 65
#define FLEET_LIST_SIZE OPTION_TEXT_SIZE

/* A fleet's URL never holds a secret, so it may be shown in messages. */
struct fleet_url {
	char base[OPTION_TEXT_SIZE]; /* without the query; empty if there is no fleet */
	char database[FLEET_DATABASE_SIZE];
};

struct fleet_address {
	struct fleet_url url;
	char credentials_file[OPTION_TEXT_SIZE];
	char ca_file[OPTION_TEXT_SIZE];
};

/* The options of a struct fleet_address, except the URL, which each program names differently. */
extern const struct option_spec fleet_access_options[];

/* Parses into a struct fleet_url. A failure never repeats the text, which may hold a password. */
int fleet_parse_url(const char *text, void *field);

/* Whether the text can stand in SQL as the name of a database or a cluster. */
bool fleet_is_identifier(const char *text);

/* A list of NUL-terminated texts, which ends with an empty one. It starts zeroed. */
struct fleet_list {
	char texts[FLEET_LIST_SIZE];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `text` is being declared */
#define FLEET_LIST_FOR_EACH(text, list)                                                            \
	for (const char *text = (list)->texts; *text; text += strlen(text) + 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* These add the text's comma-separated items to a struct fleet_list. A label is KEY=VALUE. */
int fleet_add_hosts(const char *text, void *field);
int fleet_add_labels(const char *text, void *field);
