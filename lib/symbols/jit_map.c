/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/functions.h"

#define LINE_SIZE 4096

struct claim {
	struct function function;
	bool disputed;
};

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

static void stake(struct claim *claim, const struct function *function, bool settled)
{
	if (claim->function.name && !settled && !streq(claim->function.name, function->name))
		claim->disputed = true;
	claim->function.address = function->address;
	claim->function.size = function->size;
	replace_text(&claim->function.name, function->name);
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

/* Limits each function to the addresses that no other claims, whatever size its line gives. */
static struct functions gather(struct claim *claims, const uint64_t *addresses, size_t count)
{
	struct functions found = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct function *function = &claims[i].function;
		struct function *last = found.count ? &found.items[found.count - 1] : NULL;

		if (claims[i].disputed && last && addresses[i] - last->address < last->size)
			last->size = addresses[i] - last->address;
		if (!function->name || claims[i].disputed ||
		    (last && last->address == function->address &&
		     addresses[i] - last->address < last->size &&
		     streq(last->name, function->name))) {
			free(function->name);
			continue;
		}
		if (i && function->address <= addresses[i - 1]) {
			function->size -= addresses[i] - function->address;
			function->address = addresses[i];
		}
		*APPEND(found.items, found.count) = *function;
	}
	return found;
}

struct functions jit_map_find(int fd, const uint64_t *addresses, size_t count, uint64_t *settled)
{
	AUTO_FREE struct claim *claims = allocate(count, sizeof(*claims));
	AUTO_FCLOSE FILE *map = must(fdopen(fd, "r"));
	char line[LINE_SIZE];
	uint64_t position = 0;

	while (read_line(map, line)) {
		struct function function;

		position += strlen(line);
		if (!parse_line(line, &function))
			continue;
		for (size_t i = FIRST_FROM(addresses, count, function.address);
		     i < count && addresses[i] - function.address < function.size; i++)
			stake(&claims[i], &function, position <= *settled);
	}
	*settled = position;
	return gather(claims, addresses, count);
}
