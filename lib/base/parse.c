/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "lib/base/bytes.h"

#define LATEST_SECOND (INT64_MAX / SECOND)

/* A bare number above this is a date, not an age: nobody means 31 years ago. */
#define SMALLEST_TIMESTAMP 1000000000

struct unit {
	const char *name;
	uint64_t factor;
};

/* Largest first; of those with one factor, the first is the one that messages use. */
static const struct unit duration_units[] = {
	{ "w", 7 * DAY },      { "d", DAY },
	{ "day", DAY },        { "days", DAY },
	{ "h", HOUR },         { "hour", HOUR },
	{ "hours", HOUR },     { "m", MINUTE },
	{ "min", MINUTE },     { "s", SECOND },
	{ "sec", SECOND },     { "", SECOND },
	{ "ms", MILLISECOND }, { 0 },
};

static const struct unit size_units[] = {
	{ "G", GIB }, { "GB", GIB }, { "GiB", GIB }, { "M", MIB }, { "MB", MIB }, { "MiB", MIB },
	{ "K", KIB }, { "KB", KIB }, { "KiB", KIB }, { "B", 1 },   { "", 1 },     { 0 },
};

int parse_number(const char *text, uint64_t low, uint64_t high, uint64_t *result)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || value < low || value > high)
		return fail(-EINVAL, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
			    text, low, high);
	*result = value;
	return 0;
}

static bool scale(const char *text, const struct unit *units, uint64_t *result)
{
	size_t digits = strspn(text, "0123456789.");
	char *end;
	double value = strtod(text, &end);

	if (!digits || end != text + digits)
		return false;

	for (end += strspn(end, " \t"); units->name; units++) {
		if (strcasecmp(end, units->name) != 0)
			continue;
		value = value * (double)units->factor + 0.5;
		*result = value < (double)INT64_MAX ? (uint64_t)value : UINT64_MAX;
		return true;
	}
	return false;
}

static char *with_unit(uint64_t value, const struct unit *units)
{
	while (units[1].name && (value % units->factor || value < units->factor))
		units++;
	return format_text("%" PRIu64 "%s", value / units->factor, units->name);
}

static int parse_scaled(const char *text, const struct unit *units, const char *what,
			const uint64_t limits[2], uint64_t *result)
{
	AUTO_FREE char *low = with_unit(limits[0], units);
	AUTO_FREE char *high = with_unit(limits[1], units);
	uint64_t value;

	if (!scale(text, units, &value) || value < limits[0] || value > limits[1])
		return fail(-EINVAL, "'%s' is not a %s from %s to %s", text, what, low, high);
	*result = value;
	return 0;
}

int parse_duration(const char *text, uint64_t low, uint64_t high, uint64_t *result)
{
	return parse_scaled(text, duration_units, "duration", (uint64_t[]){ low, high }, result);
}

int parse_size(const char *text, uint64_t low, uint64_t high, uint64_t *result)
{
	return parse_scaled(text, size_units, "size", (uint64_t[]){ low, high }, result);
}

static bool parse_date(const char *text, uint64_t *result)
{
	struct tm date = { .tm_isdst = -1 };
	const char *rest = strptime(text, "%Y-%m-%d", &date);
	time_t seconds;
	int day = date.tm_mday;
	long zone;

	if (rest && (*rest == ' ' || *rest == 'T'))
		rest = strptime(rest + 1, "%H:%M", &date);
	if (rest && *rest == ':')
		rest = strptime(rest, ":%S", &date);
	if (!rest)
		return false;

	if (*rest) {
		rest = strptime(rest, " %z", &date);
		if (!rest || *rest)
			return false;
		zone = date.tm_gmtoff;
		seconds = timegm(&date) - zone;
	} else {
		seconds = mktime(&date);
	}

	/* The 30th of February would otherwise pass for a day in March. */
	if (date.tm_mday != day || seconds < 0 || (uint64_t)seconds > LATEST_SECOND)
		return false;
	*result = seconds * SECOND;
	return true;
}

static bool parse_timestamp(const char *text, uint64_t *result)
{
	bool marked = *text == '@';
	uint64_t seconds, fraction = 0;
	char *end;

	if (!isdigit((unsigned char)text[marked]))
		return false;
	seconds = strtoull(text + marked, &end, 10);
	if (*end == '.')
		for (uint64_t worth = SECOND / 10; isdigit((unsigned char)*++end); worth /= 10)
			fraction += (*end - '0') * worth;
	if (*end || seconds >= LATEST_SECOND || (!marked && seconds < SMALLEST_TIMESTAMP))
		return false;

	*result = seconds * SECOND + fraction;
	return true;
}

int parse_time(const char *text, uint64_t *result)
{
	const char *ago = strstr(text, " ago");
	size_t length = ago && !ago[strlen(" ago")] ? (size_t)(ago - text) : strlen(text);
	AUTO_FREE char *age = must(strndup(text, length));
	uint64_t now = wall_now(), value;

	if (parse_timestamp(text, result))
		return 0;
	if (strcasecmp(text, "now") == 0)
		*result = now;
	else if (scale(age + (*age == '-'), duration_units, &value) && value < UINT64_MAX)
		*result = now - least(value, now);
	else if (!parse_date(text, result))
		return fail(-EINVAL,
			    "'%s' is not a time; try 24h, '2026-01-31 14:05' or @1700000000", text);
	return 0;
}

int parse_choice(const char *text, const char *const *choices)
{
	AUTO_BUFFER struct buffer list = { 0 };

	for (int i = 0; choices[i]; i++) {
		if (strcasecmp(text, choices[i]) == 0)
			return i;
		put_bytes(&list, ", ", i ? 2 : 0);
		put_bytes(&list, choices[i], strlen(choices[i]));
	}
	return fail(-EINVAL, "'%s' is not one of %s", text, (char *)list.data);
}

void parse_cpu_list(const char *text, bool *cpus, size_t count)
{
	memset(cpus, 0, count * sizeof(*cpus));
	while (text && isdigit((unsigned char)*text)) {
		char *end;
		size_t first = strtoul(text, &end, 10);
		size_t last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		for (size_t cpu = first; cpu <= last && cpu < count; cpu++)
			cpus[cpu] = true;
		text = end + (*end == ',');
	}
}
