/* SPDX-License-Identifier: BSD-2-Clause */
/* Other people's text, made safe to show. Every result is the caller's to free. */
#pragma once

#include "lib/base/base.h"

/* Valid UTF-8: each byte that is not becomes U+FFFD. */
char *text_valid(const char *text);

/* Valid UTF-8 in which nothing steers a terminal or ends a line: such bytes become \xNN. */
char *text_printable(const char *text);

/* A line of JSON, with the characters that steer a terminal as \uXXXX. NULL if it has none. */
char *text_escaped_json(const char *line);

/* `text` needs room for 2 * size + 1 characters. */
void hex_encode(const void *bytes, size_t size, char *text);

/* The number of bytes, or -EINVAL. */
int hex_decode(const char *text, void *bytes, size_t room);

/* 1234567 as "1,234,567". Use it as GROUPED(n) within one statement. */
#define GROUPED_SIZE 27
#define GROUPED(number) text_grouped(number, (char[GROUPED_SIZE]){ 0 })
const char *text_grouped(uint64_t number, char buffer[GROUPED_SIZE]);

/* Adds `more`, and frees it. The text may start as NULL, and then gets no separator. */
void text_extend(char **text, const char *separator, char *more);
