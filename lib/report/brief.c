/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/brief.h"

#include <ctype.h>

#include "lib/analysis/names.h"

/* Whether a bracket opens arguments, as it does after a name but not in "(anonymous namespace)". */
static bool opens_arguments(const char *name, const char *at)
{
	if ((*at != '(' && *at != '<') || at == name || startswith(at, "()("))
		return false;
	return isalnum((unsigned char)at[-1]) || strchr("_>)]", at[-1]);
}

/* Gives the text after the brackets, or NULL if they do not pair, as in "operator<". */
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

/* Drops the arguments from a C++ name. It takes over the name. */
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
