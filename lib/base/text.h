/* SPDX-License-Identifier: BSD-2-Clause */
/* Other people's text, made safe to show. Every result is the caller's to free. */
#pragma once

#include "lib/base/base.h"

/* Makes the text valid UTF-8: each invalid byte becomes U+FFFD. */
char *text_valid(const char *text);

/* Makes the text safe for one line of a terminal: control and invalid bytes become \xNN. */
char *text_printable(const char *text);

/* Quotes the text as one word of a shell command, unless it needs no quotes. */
char *text_for_shell(const char *text);

/* Escapes a JSON line's terminal control characters as \uXXXX. Gives NULL if it has none. */
char *text_escaped_json(const char *line);

/* `text` needs room for 2 * size + 1 characters. */
void hex_encode(const void *bytes, size_t size, char *text);

/* Gives the number of bytes decoded, or -EINVAL if the text is no hexadecimal or does not fit. */
int hex_decode(const char *text, void *bytes, size_t room);

/* Formats 1234567 as "1,234,567". Use the result of GROUPED(n) within one statement. */
#define GROUPED_SIZE 27
#define GROUPED(number) text_grouped(number, (char[GROUPED_SIZE]){ 0 })
const char *text_grouped(uint64_t number, char buffer[GROUPED_SIZE]);

/* Appends the separator and `more`, and frees `more`. A text that is NULL gets no separator. */
void text_extend(char **text, const char *separator, char *more);

/* Counts the edits that turn one text's beginning into the other's, in any letter case. */
size_t text_distance(const char *a, const char *b);
