/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/json.h"

#include "lib/base/text.h"

json *json_new(void)
{
	return must(json_object_new_object());
}

json *json_new_list(void)
{
	return must(json_object_new_array());
}

json *json_new_text(const char *text)
{
	AUTO_FREE char *valid = text_valid(text);

	return must(json_object_new_string(valid));
}

json *json_take_text(char *text)
{
	AUTO_FREE char *taken = text;

	return json_new_text(taken);
}

json *json_freeze(json *value)
{
	/* json-c writes a number's own text as it stands. */
	json *frozen = must(json_object_new_double_s(0, json_line(value)));

	json_object_put(value);
	return frozen;
}

json *json_set(json *object, const char *key, json *value)
{
	return must(json_object_object_add(object, key, must(value)) == 0 ? value : NULL);
}

json *json_append(json *list, json *value)
{
	return must(json_object_array_add(list, must(value)) == 0 ? value : NULL);
}

void json_set_text(json *object, const char *key, const char *text)
{
	if (text && *text)
		json_set(object, key, json_new_text(text));
}

void json_set_number(json *object, const char *key, uint64_t number)
{
	json_set(object, key, json_object_new_uint64(number));
}

void json_set_nonzero(json *object, const char *key, uint64_t number)
{
	if (number)
		json_set_number(object, key, number);
}

json *json_new_fraction(double number)
{
	AUTO_FREE char *text = xasprintf("%.6g", number);

	return json_object_new_double_s(number, text);
}

void json_set_real(json *object, const char *key, double number)
{
	AUTO_FREE char *text = xasprintf("%.3f", number);

	json_set(object, key, json_object_new_double_s(number, text));
}

void json_set_flag(json *object, const char *key, bool flag)
{
	if (flag)
		json_set(object, key, json_object_new_boolean(true));
}

void json_set_hex(json *object, const char *key, uint64_t number)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, number);
	json_set(object, key, json_object_new_string(text));
}

const char *json_line(json *object)
{
	int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *line = must((char *)json_object_to_json_string_ext(object, flags));
	char *escaped = text_escaped_json(line);

	/* The object owns the escaped line, as it does the plain one. */
	if (escaped)
		json_object_set_userdata(object, escaped, json_object_free_userdata);
	return escaped ?: line;
}

json *json_get(json *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *json_get_text(json *object, const char *key)
{
	json *value = json_get(object, key);

	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

uint64_t json_get_number(json *object, const char *key)
{
	json *value = json_get(object, key);

	return json_object_is_type(value, json_type_int) ? json_object_get_uint64(value) : 0;
}
