/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names that read alike without any of their arguments are rivals. Each rival first differs from a
 * name at some position, and the short form keeps the arguments around those positions.
 */
#include "lib/analysis/short_names.h"

#include "lib/base/bytes.h"
#include "lib/symbols/functions.h"

#define ARGUMENTS_ROOM 16 /* leading arguments stay as long as they fit in this many bytes */
#define MAX_NESTING 64
#define ELISION ".."
#define SAME_NAME UINT32_MAX

/* What a demangler writes, and what a programmer would. Earlier rows take precedence. */
static const char *const plainer[][2] = {
	{ "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
	  "std::string" },
	{ "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
	  "std::string" },
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "(anonymous namespace)::", "" },
	{ "[abi:cxx11]", "" },
};

/* The operators whose signs could be taken for brackets or commas, the longest first. */
static const char *const operator_signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					      ">=",  "->",  "()",  "<",   ">",  "," };

static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };

struct shortener {
	const char *name;
	const char *next;
	const bool *differs; /* by position in `name`, and one past it; NULL if it has no rival */
	size_t room;
	struct buffer out;
	bool confused; /* the brackets do not pair, as in a comparison within a template argument */
};

static bool is_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static char *whole_name(const char *linkage_name)
{
	AUTO_FREE char *name = demangle_without_return_type(linkage_name);
	struct buffer out = { 0 };

	for (const char *next = name; *next;) {
		const char *clone = *next == ' ' ? startswith(next, " [clone ") : NULL;
		size_t row = 0;

		while (row < LENGTH(plainer) &&
		       !(*next == *plainer[row][0] && startswith(next, plainer[row][0])))
			row++;
		if (row < LENGTH(plainer)) {
			put_bytes(&out, plainer[row][1], strlen(plainer[row][1]));
			next += strlen(plainer[row][0]);
		} else if (clone && strchr(clone, ']')) {
			put_bytes(&out, clone, strcspn(clone, "]"));
			next = strchr(clone, ']') + 1;
		} else {
			put_bytes(&out, next++, 1);
		}
	}
	return (char *)out.data ?: xstrdup("");
}

/* Whether a rival first differs from the name between the two positions, both included. */
static bool tells_apart(const struct shortener *shortener, const char *first, const char *last)
{
	return shortener->differs &&
	       memchr(shortener->differs + (first - shortener->name), true, last - first + 1);
}

static void copy(struct shortener *shortener, size_t length)
{
	put_bytes(&shortener->out, shortener->next, length);
	shortener->next += length;
}

static void cut_back(struct shortener *shortener, size_t size)
{
	shortener->out.size = size;
	shortener->out.data[size] = '\0';
}

static size_t length_of_first_match(const char *text, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (startswith(text, words[i]))
			return strlen(words[i]);
	return 0;
}

/* Copies a word, unless it is a scope that may go. Gives whether the next scope may go too. */
static bool take_word(struct shortener *shortener, bool may_drop_scope)
{
	const char *start = shortener->next, *end = start;

	while (is_word(*end))
		end++;
	if (may_drop_scope && startswith(end, "::") && is_word(end[2]) &&
	    !tells_apart(shortener, start, end + 1)) {
		shortener->next = end + strlen("::");
		return true;
	}

	if (startswith(start, "operator") == end)
		end += length_of_first_match(end, operator_signs, LENGTH(operator_signs));
	copy(shortener, end - start);
	return false;
}

static void take_text_until(struct shortener *shortener, char closer, size_t depth);

/* Takes the brackets at `next`, and keeps those of the arguments that matter or fit in `room`. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void take_arguments(struct shortener *shortener, size_t room, size_t depth)
{
	char closer = *shortener->next == '<' ? '>' : ')';
	size_t opening = shortener->out.size;
	bool elided = false;

	do {
		size_t before = shortener->out.size;
		const char *start = shortener->next + 1;

		copy(shortener, startswith(shortener->next, ", ") ? 2 : 1);
		take_text_until(shortener, closer, depth + 1);
		if (shortener->out.data[shortener->out.size - 1] == ' ')
			cut_back(shortener, shortener->out.size - 1);

		/* A rival that has fewer arguments differs at the comma before this one. */
		if (tells_apart(shortener, start - (before > opening), shortener->next)) {
			elided = false;
		} else if (shortener->out.size - opening - 1 > room) {
			cut_back(shortener, before + (before == opening));
			if (!elided && before > opening)
				put_bytes(&shortener->out, ", ", 2);
			if (!elided)
				put_bytes(&shortener->out, ELISION, strlen(ELISION));
			elided = true;
			room = 0;
		}
	} while (*shortener->next == ',' && !shortener->confused);

	if (*shortener->next == closer)
		copy(shortener, 1);
	else
		shortener->confused = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void take_parameters(struct shortener *shortener, size_t depth)
{
	const char *start = shortener->next;
	size_t before = shortener->out.size, length;

	take_arguments(shortener, shortener->room, depth);
	while ((length = length_of_first_match(shortener->next, qualifiers, LENGTH(qualifiers))))
		copy(shortener, length);
	if (!tells_apart(shortener, start, shortener->next))
		cut_back(shortener, before);
}

/* Takes text up to the end of an argument, or with a `closer` of 0, up to the end of the name. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void take_text_until(struct shortener *shortener, char closer, size_t depth)
{
	bool begins_path = true;

	shortener->confused |= depth > MAX_NESTING;
	while (*shortener->next && !shortener->confused) {
		const char *at = shortener->next;
		char previous = at > shortener->name ? at[-1] : ' ';
		bool follows_name = !strchr(" <(,&*[", previous) || (*at == '(' && !closer);

		if (closer && (*at == closer || *at == ','))
			return;
		if (is_word(*at)) {
			begins_path = take_word(shortener, closer && begins_path);
			continue;
		}

		/* The brackets of Rust's "<Type as Trait>" and "<impl Type>" hold the name itself.
		 */
		if (*at == '<' && (at == shortener->name || (!closer && startswith(at, "<impl "))))
			take_arguments(shortener, SIZE_MAX, depth);
		else if (*at == '(' && follows_name)
			take_parameters(shortener, depth);
		else if (*at == '<' || *at == '(')
			take_arguments(shortener, shortener->room, depth);
		else
			copy(shortener, startswith(at, "->") ? 2 : 1);
		begins_path = *at != ':';
	}
}

static char *shorten(const char *name, const bool *differs, size_t room)
{
	struct shortener shortener = { name, name, differs, room };

	take_text_until(&shortener, '\0', 0);
	if (shortener.confused || !shortener.out.size) {
		buffer_clear(&shortener.out);
		return xstrdup(name);
	}
	return (char *)shortener.out.data;
}

char *short_name(const char *linkage_name)
{
	AUTO_FREE char *name = is_mangled(linkage_name) ? whole_name(linkage_name) : NULL;

	return name ? shorten(name, NULL, ARGUMENTS_ROOM) : xstrdup(linkage_name);
}

/* A row of a binary's `name_order`, whose first field goes by symbol and the others by rank. */
struct name_rank {
	uint32_t rank;
	bool is_rival;   /* this name and the one before read alike without their arguments */
	uint32_t common; /* the bytes that those two begin with, or SAME_NAME */
};

struct sorted_name {
	char *stem, *whole;
	uint32_t symbol;
};

static int name_order(const void *left, const void *right)
{
	const struct sorted_name *a = left, *b = right;

	return strcmp(a->stem, b->stem) ?: strcmp(a->whole, b->whole);
}

static uint32_t common_length(const char *a, const char *b)
{
	uint32_t length = 0;

	while (a[length] && a[length] == b[length])
		length++;
	return a[length] == b[length] ? SAME_NAME : length;
}

static void rank_names(struct binary *binary)
{
	AUTO_FREE struct sorted_name *names = allocate(binary->symbol_count, sizeof(*names));
	struct name_rank *ranks;

	dict_clear(&binary->name_order);
	binary->name_order = LIST_OF(struct name_rank);
	for (uint32_t i = 0; i < binary->symbol_count; i++) {
		char *whole = whole_name(binary->symbols[i].name);

		names[i] = (struct sorted_name){ shorten(whole, NULL, 0), whole, i };
		dict_append(&binary->name_order);
	}
	sort_array(names, binary->symbol_count, sizeof(*names), name_order);

	ranks = binary->name_order.rows;
	for (uint32_t i = 0; i < binary->symbol_count; i++) {
		ranks[names[i].symbol].rank = i;
		ranks[i].is_rival = i > 0 && streq(names[i - 1].stem, names[i].stem);
		if (ranks[i].is_rival)
			ranks[i].common = common_length(names[i - 1].whole, names[i].whole);
	}
	for (uint32_t i = 0; i < binary->symbol_count; i++) {
		free(names[i].stem);
		free(names[i].whole);
	}
}

/* In sorted names, two have in common the least of what the neighbours between them have. */
static void mark_differences(const struct dict *order, uint32_t rank, bool *differs, size_t length)
{
	const struct name_rank *ranks = order->rows;
	uint32_t common = SAME_NAME;

	for (uint32_t i = rank; ranks[i].is_rival; i--) {
		common = min(common, ranks[i].common);
		if (common <= length)
			differs[common] = true;
	}
	common = SAME_NAME;
	for (uint32_t i = rank + 1; i < order->count && ranks[i].is_rival; i++) {
		common = min(common, ranks[i].common);
		if (common <= length)
			differs[common] = true;
	}
}

char *short_name_of_symbol(const struct binary *binary, const struct symbol *symbol)
{
	AUTO_FREE bool *differs = NULL;
	AUTO_FREE char *name = NULL;
	const struct name_rank *row;

	if (!is_mangled(symbol->name))
		return xstrdup(symbol->name);
	if (binary->name_order.count != binary->symbol_count)
		rank_names((struct binary *)binary);

	name = whole_name(symbol->name);
	differs = allocate(strlen(name) + 1, sizeof(*differs));
	/* A branch's target that was never sampled has a symbol that is not among the binary's. */
	if (symbol == binary_symbol_at(binary, symbol->offset)) {
		row = dict_row(&binary->name_order, symbol - binary->symbols);
		mark_differences(&binary->name_order, row->rank, differs, strlen(name));
	}
	return shorten(name, differs, ARGUMENTS_ROOM);
}
