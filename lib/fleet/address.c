/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/address.h"

#include <regex.h>

#define DEFAULT_DATABASE "brprof"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* URLs are checked by a pattern, since the daemon does not link libcurl and its parser. */
#define URL_PATTERN                                                                                \
	"^https?://(\\[[0-9a-z:.%_-]+]|[^][/:?#[:space:][:cntrl:]]+)(:([0-9]*))?"                  \
	"([/?][^#[:space:][:cntrl:]]*)?$"
#define URL_PORT_GROUP 3

const struct option_spec fleet_access_options[] = {
	{ "credentials-file", "FILE", "holds USER:PASSWORD for the fleet's ClickHouse", OPTION_TEXT,
	  .offset = offsetof(struct fleet_address, credentials_file) },
	{ "ca-file", "FILE", "the certificates to trust for it, instead of the system's",
	  OPTION_TEXT, .offset = offsetof(struct fleet_address, ca_file) },
	{ 0 },
};

bool fleet_is_identifier(const char *text)
{
	return *text && !text[strspn(text, NAME_CHARACTERS)] && strlen(text) < FLEET_DATABASE_SIZE;
}

static bool is_http_url(const char *text)
{
	regmatch_t groups[URL_PORT_GROUP + 1], *port = &groups[URL_PORT_GROUP];
	regex_t pattern;
	bool matches;

	if (regcomp(&pattern, URL_PATTERN, REG_EXTENDED | REG_ICASE) != 0)
		return false;
	matches = regexec(&pattern, text, LENGTH(groups), groups, 0) == 0;
	regfree(&pattern);
	return matches &&
	       (port->rm_so == port->rm_eo || strtoull(text + port->rm_so, NULL, 10) <= UINT16_MAX);
}

int fleet_parse_url(const char *text, void *field)
{
	const char *query = strchrnul(text, '?');
	const char *database = *query ? startswith(query, "?database=") : DEFAULT_DATABASE;
	struct fleet_url *url = field;

	/* A password may hold any character, so an @ anywhere in the URL may follow one. */
	if (strchr(text, '@'))
		return fail(-EINVAL, "the URL must hold no user or password, which others could "
				     "read; put them in a credentials file");
	if (strlen(text) >= sizeof(url->base) || !is_http_url(text))
		return fail(-EINVAL, "expected a URL such as https://clickhouse.example:8443");
	if (!database || !fleet_is_identifier(database))
		return fail(-EINVAL,
			    "the URL may end in ?database=NAME, of up to %d letters, digits, _ and "
			    "-, and in no other parameter",
			    FLEET_DATABASE_SIZE - 1);

	fill_text(url->base, sizeof(url->base), NULL);
	memcpy(url->base, text, query - text);
	fill_text(url->database, sizeof(url->database), database);
	return 0;
}

/* Gives a copy of the first `length` bytes, without the blanks around them. */
static char *trimmed(const char *text, size_t length)
{
	for (; length && isblank((unsigned char)*text); length--)
		text++;
	while (length && isblank((unsigned char)text[length - 1]))
		length--;
	return must(strndup(text, length));
}

static int append(struct fleet_list *list, const char *item)
{
	size_t used = 0;

	FLEET_LIST_FOR_EACH(text, list)
		used += strlen(text) + 1;
	if (used + strlen(item) + 2 > sizeof(list->texts))
		return fail(-EINVAL, "the list is over %d bytes", FLEET_LIST_SIZE - 2);
	memcpy(list->texts + used, item, strlen(item) + 1);
	return 0;
}

static int append_label(struct fleet_list *list, const char *item)
{
	size_t key_length = strcspn(item, "=");
	const char *rest = item + key_length + (item[key_length] != '\0');
	AUTO_FREE char *key = trimmed(item, key_length), *value = trimmed(rest, strlen(rest));
	AUTO_FREE char *label = xasprintf("%s=%s", key, value);

	if (!*key || key[strspn(key, NAME_CHARACTERS "./")] || !*value)
		return fail(-EINVAL,
			    "'%s' is not a label such as region=eu, whose key has only ASCII "
			    "letters, digits and _-./",
			    item);
	return append(list, label);
}

static int add_each(const char *text, struct fleet_list *list,
		    int (*add)(struct fleet_list *list, const char *item))
{
	for (;; text++) {
		AUTO_FREE char *item = trimmed(text, strcspn(text, ","));
		int r = *item ? add(list, item) : fail(-EINVAL, "a value is empty");

		text += strcspn(text, ",");
		if (r < 0 || !*text)
			return r;
	}
}

int fleet_add_hosts(const char *text, void *field)
{
	return add_each(text, field, append);
}

int fleet_add_labels(const char *text, void *field)
{
	return add_each(text, field, append_label);
}
