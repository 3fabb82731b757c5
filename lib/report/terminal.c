/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/terminal.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "lib/base/parse.h"

#define USUAL_WIDTH 80
#define CUT_MARK ".."

uint64_t forced_width;

const struct option_spec width_options[] = {
	{ "width", "N", "fit this many columns, on a terminal or not", OPTION_NUMBER, .low = 40,
	  .high = UINT16_MAX },
	{ 0 },
};

size_t terminal_width(FILE *out)
{
	const char *columns = getenv("COLUMNS");
	struct winsize size;
	uint64_t width;

	if (forced_width || !isatty(fileno(out)))
		return forced_width;
	if (columns && parse_number(columns, 1, UINT16_MAX, &width) == 0)
		return width;
	return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
									 : USUAL_WIDTH;
}

bool terminal_has_colour(FILE *out)
{
	const char *refusal = getenv("NO_COLOR");

	return !(refusal && *refusal) && !streq(getenv("TERM"), "dumb") && isatty(fileno(out));
}

void print_styled(FILE *out, enum style style, const char *text)
{
	static const char *const codes[STYLE_COUNT] = {
		[STYLE_BOLD] = "1",    [STYLE_FAINT] = "2",  [STYLE_RED] = "31",
		[STYLE_YELLOW] = "33", [STYLE_GREEN] = "32", [STYLE_CYAN] = "36",
	};

	if (codes[style] && terminal_has_colour(out))
		fprintf(out, "\033[%sm%s\033[0m", codes[style], text);
	else
		fputs(text, out);
}

/* Output is UTF-8 whatever the user's locale is. */
static size_t wide_character_width(const char *text, size_t length)
{
	static locale_t utf8;
	mbstate_t state = { 0 };
	locale_t before;
	wchar_t character;
	int width = -1;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(utf8);
	if (mbrtowc(&character, text, length, &state) == length)
		width = wcwidth(character);
	uselocale(before);
	return width < 0 ? 1 : width;
}

/* Steps over one character, and gives its width. */
static size_t take_character(const char **text)
{
	const char *first = (*text)++;

	while ((**text & 0xc0) == 0x80)
		(*text)++;
	return *text - first == 1 ? 1 : wide_character_width(first, *text - first);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += take_character(&text);
	return width;
}

/* The end of the longest beginning that is no wider than `width`. */
static const char *end_of_width(const char *text, size_t width)
{
	size_t used = 0;

	for (const char *next = text; *next; text = next) {
		used += take_character(&next);
		if (used > width)
			break;
	}
	return text;
}

char *text_fit(const char *text, size_t width, size_t tail)
{
	size_t left = text_width(text), room = width - min(width, strlen(CUT_MARK));
	const char *rest = text;

	if (left <= width)
		return xstrdup(text);

	tail = min(tail, room);
	while (left > tail)
		left -= take_character(&rest);
	return xasprintf("%.*s%.*s%s", (int)(end_of_width(text, room - tail) - text), text,
			 (int)(width - room), CUT_MARK, rest);
}

static const char *end_of_line(const char *text, size_t width)
{
	const char *end = end_of_width(text, width);
	const char *space = *end ? memrchr(text, ' ', end - text + 1) : NULL;

	return space && space > text ? space : end;
}

/* Prints as much of the text as fits on a line, and gives the rest. */
static const char *print_one_line(FILE *out, size_t width, size_t indent, enum style style,
				  const char *text)
{
	const char *end = end_of_line(text, width ? max(width, indent + 2) - indent : SIZE_MAX);
	AUTO_FREE char *line = must(strndup(text, end - text));

	print_styled(out, style, line);
	fputc('\n', out);
	return end + strspn(end, " ");
}

void print_wrapped(FILE *out, size_t width, enum style style, const char *text)
{
	while (*text) {
		fputs("  ", out);
		text = print_one_line(out, width, 2, style, text);
	}
}

void print_labelled(FILE *out, size_t width, const char *label, size_t indent, const char *text)
{
	do {
		print_styled(out, *label ? STYLE_BOLD : STYLE_PLAIN, label);
		fprintf(out, "%*s", (int)(indent - min(text_width(label), indent)), "");
		text = print_one_line(out, width, indent, STYLE_PLAIN, text);
		label = "";
	} while (*text);
}
