/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/jit_code.h"

#define LINE_SIZE JIT_MAX_NAME_LENGTH

/* Parses "START SIZE NAME". The function's name points into the line. */
static bool parse_line(char *line, struct function *function)
{
	if (!isxdigit((unsigned char)*line))
		return false;
	function->address = strtoull(line, &line, 16);
	if (*line != ' ')
		return false;
	function->size = strtoull(line, &line, 16);
	if (*line != ' ')
		return false;
	function->name = line + strspn(line, " ");
	function->name[strcspn(function->name, "\r\n")] = '\0';
	return *function->name;
}

/* Cuts a long line short. Returns false at the end, and for a line that is still being written. */
static bool read_line(FILE *map, char line[LINE_SIZE])
{
	int next = '\n';

	if (!fgets(line, LINE_SIZE, map))
		return false;
	if (!strchr(line, '\n'))
		while ((next = getc_unlocked(map)) > 0 && next != '\n')
			;
	return next == '\n';
}

void jit_map_search(FILE *map, struct jit_search *search)
{
	char line[LINE_SIZE];
	uint64_t position = 0;

	while (read_line(map, line)) {
		struct function function;

		position += strlen(line);
		if (parse_line(line, &function))
			jit_search_offer(search, &function, 0, position);
	}
	search->settled = position;
}
