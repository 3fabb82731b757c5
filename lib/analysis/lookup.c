/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/lookup.h"

#include "lib/analysis/names.h"
#include "lib/base/text.h"

#define SUGGESTIONS 5

enum likeness {
	SAME,
	SAME_STEM,
	HOLDS_IT,
	DIFFERENT, /* a name that differs has this value plus its edit distance */
};

struct candidate {
	uint32_t row;
	size_t likeness;
};

/* Whether a compiler's suffix, such as ".isra", begins here. Go and Java names have other dots. */
static bool begins_suffix(const char *text)
{
	static const char *const words[] = { "cold",     "part",       "isra", "constprop",
					     "lto_priv", "localalias", "llvm", "__uniq" };

	for (size_t i = 0; *text == '.' && i < LENGTH(words); i++) {
		const char *rest = startswith(text + 1, words[i]);

		if (rest && (!*rest || *rest == '.'))
			return true;
	}
	return *text == '.' && isdigit((unsigned char)text[1]);
}

/* Whether parameters begin here; not so in "pkg.(*Type).Method", or first in "operator()(int)". */
static bool begins_parameters(const char *text, const char *stem)
{
	size_t length = strlen(stem), word = strlen("operator");

	if (*text != '(' || (length && stem[length - 1] == '.'))
		return false;
	return length < word || !streq(stem + length - word, "operator");
}

/* The name without its template arguments, parameters and suffix, to free. */
static char *stem_of(const char *name)
{
	const char *anonymous = "(anonymous namespace)::";
	char *stem = allocate(strlen(name) + 1, 1), *out = stem;
	size_t depth = 0;

	for (const char *next = name; *next; next++) {
		if (startswith(next, anonymous))
			next += strlen(anonymous) - 1;
		else if (*next == '<')
			depth++;
		else if (*next == '>' && depth)
			depth--;
		else if (!depth &&
			 (begins_parameters(next, stem) || begins_suffix(next) || *next == '['))
			break;
		else if (!depth)
			*out++ = *next;
	}
	return stem;
}

/* Whether a stem such as "int ns::Box::area" ends with the name, at the start of a word. */
static bool ends_with_name(const char *stem, const char *name)
{
	size_t before = strlen(stem) - min(strlen(name), strlen(stem));

	return streq(stem + before, name) && (!before || strchr(": ./", stem[before - 1]));
}

static size_t compare_name(const struct location *location, const char *wanted)
{
	AUTO_FREE char *name = name_symbol(location);
	AUTO_FREE char *shown = text_printable(name);
	AUTO_FREE char *stem = stem_of(name);
	AUTO_FREE char *brief = brief_function(location);
	const char *last = strrchr(stem, ':') ?: strrchr(stem, '.');

	if (streq(name, wanted) || streq(shown, wanted) || streq(location->symbol->name, wanted))
		return SAME;
	if (ends_with_name(stem, wanted) || ends_with_name(brief, wanted))
		return SAME_STEM;
	if (strcasestr(name, wanted))
		return HOLDS_IT;
	return DIFFERENT +
	       min(text_distance(stem, wanted), text_distance(last ? last + 1 : stem, wanted));
}

static int candidate_order(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare_numbers(a->likeness, b->likeness) ?: compare_numbers(a->row, b->row);
}

static int suggest(const struct dict *functions, const char *name,
		   const struct candidate *candidates, size_t count)
{
	AUTO_FREE char *list = NULL;

	if (!count)
		return fail(-ENOENT, "no function in this selection has a name; "
				     "--symbols DIR says where its binaries are");

	while (count > 1 && candidates[count - 1].likeness >
				    max(candidates[0].likeness, DIFFERENT + strlen(name) / 3))
		count--;
	for (size_t i = 0; i < min(count, SUGGESTIONS); i++) {
		const struct hot_function *function = dict_row(functions, candidates[i].row);

		text_extend(&list, ", ", brief_function(&function->location));
	}
	return fail(-ENOENT, "no function '%s' was sampled; nearest: %s", name, list);
}

int functions_keep_named(struct dict *functions, const char *name)
{
	AUTO_FREE struct candidate *candidates = NULL;
	struct dict kept = DICT_OF(struct hot_function);
	size_t count = 0;

	FOR_EACH(const struct hot_function, function, functions)
		if (function->location.symbol && (name || !count))
			*APPEND(candidates, count) =
				(struct candidate){ dict_number(functions, function),
						    name ? compare_name(&function->location, name)
							 : SAME };
	sort_array(candidates, count, sizeof(*candidates), candidate_order);
	if (!count || candidates[0].likeness > SAME_STEM)
		return suggest(functions, name, candidates, count);

	for (size_t i = 0; i < count && candidates[i].likeness == candidates[0].likeness; i++) {
		const struct hot_function *function = dict_row(functions, candidates[i].row);

		*(struct hot_function *)dict_put(&kept, &function->key) = *function;
	}
	dict_clear(functions);
	*functions = kept;
	return 0;
}
