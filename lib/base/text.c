/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/text.h"

#include "lib/base/bytes.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The length of the character at `text`, or 0 if it is no valid UTF-8. No locale is involved. */
static size_t decode(const unsigned char *text, uint32_t *point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = __builtin_clz(~((uint32_t)text[0] << 24));

	*point = text[0] & (0x7f >> length);
	if (length == 0)
		return 1;
	if (length == 1 || length > 4)
		return 0;

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (text[i] & 0x3f);
	}
	if (*point < smallest[length] || *point > 0x10ffff || (*point >= 0xd800 && *point < 0xe000))
		return 0;
	return length;
}

/* Whether this is a control character, a line separator, or a mark that reorders later text. */
static bool steers(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static char *rewrite(const char *text, bool printable)
{
	char *result = allocate(strlen(text) + 1, strlen("\\xNN")), *out = result;

	while (*text) {
		uint32_t point;
		size_t length = decode((const unsigned char *)text, &point);

		if (length && !(printable && steers(point))) {
			out = mempcpy(out, text, length);
			text += length;
		} else if (printable) {
			out += sprintf(out, "\\x%02x", (unsigned char)*text++);
		} else {
			out = stpcpy(out, REPLACEMENT_CHARACTER);
			text++;
		}
	}
	return result;
}

char *text_valid(const char *text)
{
	return rewrite(text, false);
}

char *text_printable(const char *text)
{
	return rewrite(text, true);
}

char *text_escaped_json(const char *line)
{
	char *result, *out;

	if (!strpbrk(line, "\x7f\xc2\xe2"))
		return NULL;

	result = out = allocate(strlen(line) + 1, strlen("\\uXXXX"));
	while (*line) {
		uint32_t point;
		size_t length = decode((const unsigned char *)line, &point);

		if (length && steers(point))
			out += sprintf(out, "\\u%04x", point);
		else
			out = mempcpy(out, line, length ?: 1);
		line += length ?: 1;
	}
	return result;
}

static const char hex_digits[] = "0123456789abcdef";

void hex_encode(const void *bytes, size_t size, char *text)
{
	for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
		*text++ = hex_digits[*byte >> 4];
		*text++ = hex_digits[*byte & 0xf];
	}
	*text = '\0';
}

/* Gives a digit's value, or a number above 15 for any other character. */
static unsigned int hex_value(unsigned char character)
{
	static const uint8_t values[UINT8_MAX + 1] = {
		['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
		12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};

	return values[character] - 1U;
}

int hex_decode(const char *text, void *bytes, size_t room)
{
	size_t size = 0;

	for (; *text; text += 2) {
		unsigned int high = hex_value(text[0]), low = hex_value(text[1]);

		if (size == room || (high | low) > 0xf)
			return -EINVAL;
		((uint8_t *)bytes)[size++] = high << 4 | low;
	}
	return (int)size;
}

const char *text_grouped(uint64_t number, char buffer[GROUPED_SIZE])
{
	char *out = buffer + GROUPED_SIZE - 1;

	*out = '\0';
	for (int digits = 0; number || !digits; digits++, number /= 10) {
		if (digits && digits % 3 == 0)
			*--out = ',';
		*--out = (char)('0' + number % 10);
	}
	return out;
}

void text_extend(char **text, const char *separator, char *more)
{
	AUTO_FREE char *before = *text;

	*text = xasprintf("%s%s%s", before ?: "", before ? separator : "", more);
	free(more);
}

char *text_for_shell(const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+.,/:@=";
	struct buffer word = { 0 };

	if (*text && !text[strspn(text, plain)])
		return xstrdup(text);

	put_bytes(&word, "'", 1);
	for (; *text; text++)
		put_bytes(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	put_bytes(&word, "'", 1);
	return (char *)word.data;
}

#define LONGEST_COMPARED 128

size_t text_distance(const char *a, const char *b)
{
	size_t length = strnlen(b, LONGEST_COMPARED), row[LONGEST_COMPARED + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool differ =
				tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
			size_t edits = min(diagonal + differ, min(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = edits;
		}
	}
	return row[length];
}
