/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/brief.h"

#include <ctype.h>

#include "lib/analysis/names.h"

/* After a name they hold its arguments. Others, as in "(anonymous namespace)", are a name. */
static bool opens_arguments(const char *name, const char *at)
{
	if ((*at != '(' && *at != '<') || at == name || startswith(at, "()("))
		return false;
	return isalnum((unsigned char)at[-1]) || strchr("_>)]", at[-1]);
}

/* NULL if the brackets do not pair, as those of "operator<" do not. */
static const char *skip_brackets(const char *at)
{
	size_t depth = 0;

	do {
		if (!*at)
			return NULL;
		depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		at++;
	} while (depth);
	return at;
}

/* Takes over the name. */
static char *shorten(const struct location *location, char *name)
{
	AUTO_FREE char *brief = allocate(strlen(name) + 1, 1);
	char *out = brief;

	if (!location->symbol || !startswith(location->symbol->name, "_Z"))
		return name;

	for (const char *next = name; *next;) {
		if (!opens_arguments(name, next)) {
			*out++ = *next++;
			continue;
		}
		next = skip_brackets(next);
		if (!next)
			return name;
		next = startswith(next, " const") ?: next;
	}
	free(name);
	return TAKE(brief);
}

char *brief_function(const struct location *location)
{
	return shorten(location, name_function(location));
}

char *brief_address(const struct location *location)
{
	return shorten(location, name_address(location));
}
