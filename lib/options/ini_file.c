/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/options/options.h"

#include <ini.h>

#include "lib/base/dict.h"
#include "lib/base/files.h"

#define FILE_LIMIT MIB
#define BLANKS " \t"
#define NO_BREAK_SPACE "\u00a0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct given {
	const struct option_spec *key;
	int line;
};

struct reader {
	const struct option_group *groups;
	const char *rest;
	int line;
	struct dict given;
	char *error;
};

/* Takes over the error message, and returns 0, which inih takes for a failure. */
static int refuse(struct reader *reader, char *message)
{
	reader->error = message;
	return 0;
}

static bool is_comment_or_end(const char *text)
{
	return strchr("#;", text[strspn(text, BLANKS)]) != NULL;
}

/* Text copied from a web page may have no-break spaces for blanks. Those within quotes stay. */
static void replace_no_break_spaces(char *line)
{
	const char *quoted = line + strcspn(line, "\"'");

	for (char *next = line; (next = strstr(next, NO_BREAK_SPACE)) && next < quoted;)
		memset(next, ' ', strlen(NO_BREAK_SPACE));
}

static bool has_text_after_heading(const char *line)
{
	const char *start = line + strspn(line, BYTE_ORDER_MARK BLANKS), *end = strchr(start, ']');

	return *start == '[' && end && !is_comment_or_end(end + 1);
}

/*
 * inih's own reader would not tell the handler the line's number, and would take a file whose lines
 * end with a bare CR for one line. inih also ignores what follows a section's name.
 */
static char *next_line(char *line, int room, void *context)
{
	struct reader *reader = context;
	size_t length = strcspn(reader->rest, "\r\n");
	const char *end = reader->rest + length;

	if (!*reader->rest)
		return NULL;

	snprintf(line, room, "%.*s", (int)length, reader->rest);
	replace_no_break_spaces(line);
	reader->line++;
	reader->rest = end + (startswith(end, "\r\n") ? 2 : *end != '\0');

	if (has_text_after_heading(line)) {
		refuse(reader, xstrdup("a [section] needs a line of its own"));
		return NULL;
	}
	return line;
}

/* Gives a copy of the name in lower case, with no blanks around it, and with - for _. */
static char *plain_name(const char *name)
{
	char *plain = xstrdup(name + strspn(name, BLANKS));
	size_t length = strlen(plain);

	while (length && isblank((unsigned char)plain[length - 1]))
		plain[--length] = '\0';
	for (char *next = plain; *next; next++)
		*next = *next == '_' ? '-' : (char)tolower((unsigned char)*next);
	return plain;
}

/* Gives a copy without quotes or a trailing comment, or NULL if quotes are curly or unpaired. */
static char *plain_value(const char *value)
{
	size_t length = 0;

	if (startswith(value, "\u201c") || startswith(value, "\u2018"))
		return NULL;
	if (*value == '"' || *value == '\'') {
		const char *closing = strchr(value + 1, *value);

		if (!closing || !is_comment_or_end(closing + 1))
			return NULL;
		return must(strndup(value + 1, closing - value - 1));
	}

	for (size_t i = 0; value[i]; i++) {
		if (strchr("#;", value[i]) && (i == 0 || isblank((unsigned char)value[i - 1])))
			break;
		if (!isblank((unsigned char)value[i]))
			length = i + 1;
	}
	return must(strndup(value, length));
}

static int set_key(struct reader *reader, const struct option_group *group,
		   const struct option_spec *spec, const char *name, const char *value)
{
	struct given *given = dict_put(&reader->given, &spec);
	AUTO_FREE char *plain = plain_value(value);
	int r;

	if (given->line)
		return refuse(reader, xasprintf("%s is already set on line %d", name, given->line));
	given->line = reader->line;
	if (!plain)
		return refuse(
			reader,
			xasprintf(
				"%s: put one pair of plain quotes around the whole value, or none",
				name));

	r = option_set(spec, group->settings, plain);
	return r < 0 ? refuse(reader, xasprintf("%s: %s", name, error_text(r))) : 1;
}

static int take_key(void *context, const char *section, const char *name, const char *value)
{
	AUTO_FREE char *wanted_section = plain_name(section), *wanted = plain_name(name);
	struct reader *reader = context;

	for (const struct option_group *group = reader->groups; group->specs; group++) {
		for (const struct option_spec *spec = group->specs; spec->name; spec++) {
			if (!group->section || !streq(spec->name, wanted))
				continue;
			if (streq(group->section, wanted_section))
				return set_key(reader, group, spec, name, value);
			return refuse(reader,
				      xasprintf("%s belongs in the section [%s]%s%s%s", name,
						group->section, *section ? ", not in [" : "",
						section, *section ? "]" : ""));
		}
	}
	return refuse(reader, xasprintf("unknown key '%s'; 'brprofd --help' lists them", name));
}

static int load(const char *path, struct buffer *text)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : read_rest(fd, text, FILE_LIMIT);

	if (r == -EFBIG)
		return fail(r, "%s is over 1 MiB, which is too large for a configuration", path);
	if (r < 0)
		return fail(r, "cannot read %s: %s", path, strerror(-r));
	if (!text->data || strlen((char *)text->data) != text->size)
		return fail(-EINVAL, "%s holds NUL bytes; save it as UTF-8, not UTF-16", path);
	return 0;
}

int ini_file_read(const char *path, const struct option_group *groups)
{
	struct reader reader = { .groups = groups, .given = DICT_OF(struct given) };
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_FREE char *error = NULL;
	int line, r;

	r = load(path, &text);
	if (r < 0)
		return r;

	/* Let any line fit. inih's trailing comments are off, as they would cut a quoted value. */
	ini_use_stack = false;
	ini_initial_alloc = ini_max_line = (int)text.size + 1;
	ini_allow_inline_comments = false;
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;

	reader.rest = (char *)text.data;
	line = ini_parse_stream(next_line, &reader, take_key, &reader);
	dict_clear(&reader.given);
	error = reader.error;

	if (error)
		return fail(-EINVAL, "%s, line %d: %s", path, reader.line, error);
	if (line)
		return fail(-EINVAL, "%s, line %d: expected [section] or key = value", path, line);
	return 0;
}
