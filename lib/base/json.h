/* SPDX-License-Identifier: BSD-2-Clause */
/* json-c, with the project's rules: text is valid UTF-8, and what is unknown is left out. */
#pragma once

#include <json-c/json.h>

#include "lib/base/base.h"

typedef struct json_object json;

DEFINE_CLEANUP(json *, json_object_put);
#define AUTO_JSON CLEANUP(json_object_put)

json *json_new(void);
json *json_new_list(void);
json *json_new_text(const char *text);
json *json_take_text(char *text);       /* frees the text */
json *json_new_fraction(double number); /* keeps six significant digits */

/* Replaces a value by one that can only be written out, which is smaller and faster to write. */
json *json_freeze(json *value);

/* These take over the value and give it back, so that it can be filled after it is placed. */
json *json_set(json *object, const char *key, json *value);
json *json_append(json *list, json *value);

void json_set_text(json *object, const char *key, const char *text); /* skips NULL or empty text */
void json_set_number(json *object, const char *key, uint64_t number);
void json_set_nonzero(json *object, const char *key, uint64_t number);
void json_set_real(json *object, const char *key, double number);
void json_set_flag(json *object, const char *key, bool flag); /* skips a flag that is false */
void json_set_hex(json *object, const char *key, uint64_t number);

/* Gives the object as one line of text, which is valid until the object is changed or freed. */
const char *json_line(json *object);

/* These give NULL or 0 for a key that is missing, and the last two also for another type. */
json *json_get(json *object, const char *key);
const char *json_get_text(json *object, const char *key);
uint64_t json_get_number(json *object, const char *key);
