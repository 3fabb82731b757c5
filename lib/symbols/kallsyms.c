/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/kallsyms.h"

#include "lib/base/bytes.h"

#define READ_SIZE (64 * KIB)

/* The kernel writes every address at full width. */
#define ADDRESS_DIGITS 16
#define NAME_COLUMN (ADDRESS_DIGITS + sizeof(" t ") - 1)

/* Parses "ffffffffc0a01000 t name\t[module]". For some 200,000 lines, strtoull is too slow. */
static bool parse_line(char *text, size_t length, struct kallsyms_line *line)
{
	char *tab;

	if (length <= NAME_COLUMN)
		return false;

	*line = (struct kallsyms_line){ .type = text[ADDRESS_DIGITS + 1],
					.name = text + NAME_COLUMN };
	for (int i = 0; i < ADDRESS_DIGITS; i++)
		line->address = line->address << 4 | (text[i] - (text[i] > '9' ? 'a' - 10 : '0'));

	text[length] = '\0';
	tab = text[length - 1] == ']' ? strrchr(text, '\t') : NULL;
	if (tab) {
		*tab = '\0';
		line->module = tab + 1;
	}
	return true;
}

void kallsyms_visit(const char *path, kallsyms_visitor *visit, void *context)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer unread = { 0 };
	struct kallsyms_line line;
	ssize_t size;

	while (fd >= 0 && (size = read(fd, buffer_reserve(&unread, READ_SIZE), READ_SIZE)) > 0) {
		char *text = (char *)unread.data;

		buffer_commit(&unread, size);
		for (char *end; (end = strchr(text, '\n')); text = end + 1)
			if (parse_line(text, end - text, &line) && !visit(&line, context))
				return;
		buffer_consume(&unread, text - (char *)unread.data);
	}
}
