/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/parse.h"

#include "lib/base/bytes.h"

#define DIGITS "0123456789"
#define BLANKS " \t"

struct unit {
	uint64_t factor;
	const char *names[6]; /* messages use the first */
};

struct quantity {
	const char *name;
	const struct unit *units; /* the largest unit comes first */
	uint64_t bare_factor;     /* the factor for a number without a unit */
	const char *hint;
};

static const struct unit duration_units[] = {
	{ YEAR, { "y", "year", "years" } },
	{ YEAR / 12, { "M", "month", "months" } },
	{ 7 * DAY, { "w", "week", "weeks" } },
	{ DAY, { "d", "day", "days" } },
	{ HOUR, { "h", "hr", "hrs", "hour", "hours" } },
	{ MINUTE, { "m", "min", "mins", "minute", "minutes" } },
	{ SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ MILLISECOND, { "ms", "msec" } },
	{ MICROSECOND, { "us", "usec", "\u00b5s", "\u03bcs" } },
	{ 0 },
};

static const struct unit size_units[] = {
	{ 1024 * GIB, { "T", "TB", "Ti", "TiB" } },
	{ GIB, { "G", "GB", "Gi", "GiB" } },
	{ MIB, { "M", "MB", "Mi", "MiB" } },
	{ KIB, { "K", "KB", "Ki", "KiB" } },
	{ 1, { "B", "byte", "bytes" } },
	{ 0 },
};

static const struct quantity durations = {
	"duration", duration_units, SECOND,
	"units are ms, s, m for minutes, h, d, w, M for months, y"
};
static const struct quantity sizes = { "size", size_units, 1, "units are B, K, M, G, T" };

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

/* Gives the factor of the unit with this name, or 0 if there is no such unit. */
static uint64_t find_factor(const struct unit *units, const char *name,
			    int (*compare)(const char *, const char *))
{
	for (; units->factor; units++)
		for (size_t i = 0; units->names[i]; i++)
			if (compare(name, units->names[i]) == 0)
				return units->factor;
	return 0;
}

/* Reads a number and its unit, and moves past them. A bare number must be the whole text. */
static bool take_term(const char **rest, const struct quantity *quantity, bool first,
		      long double *sum)
{
	size_t digits = strspn(*rest, "." DIGITS);
	AUTO_FREE char *number = must(strndup(*rest, digits));
	const char *after = *rest + digits + strspn(*rest + digits, BLANKS);
	AUTO_FREE char *name = must(strndup(after, strcspn(after, "." DIGITS BLANKS)));
	uint64_t factor = find_factor(quantity->units, name, strcmp);
	char *end;
	long double value = strtold(number, &end);

	/* Case is ignored only for a lone unit: "7D" is clear, but the M of "1H30M" is months. */
	if (!factor && first && !after[strlen(name)])
		factor = find_factor(quantity->units, name, strcasecmp);
	if (first && !*after)
		factor = quantity->bare_factor;
	if (!digits || *end || !factor)
		return false;

	*sum += value * factor;
	after += strlen(name);
	*rest = after + strspn(after, BLANKS);
	return true;
}

static bool add_terms(const char *text, const struct quantity *quantity, uint64_t *result)
{
	const char *start = text + strspn(text, BLANKS), *rest;
	long double sum = 0.5L;

	start += *start == '+';
	rest = start;
	do {
		if (!take_term(&rest, quantity, rest == start, &sum))
			return false;
	} while (*rest);
	*result = sum < INT64_MAX ? (uint64_t)sum : UINT64_MAX;
	return true;
}

static char *with_unit(uint64_t value, const struct unit *units)
{
	if (!value)
		return xstrdup("0");
	while (units[1].factor && value % units->factor)
		units++;
	return xasprintf("%" PRIu64 "%s", value / units->factor, units->names[0]);
}

static int parse_quantity(const char *text, const struct quantity *quantity, uint64_t low,
			  uint64_t high, uint64_t *result)
{
	AUTO_FREE char *from = with_unit(low, quantity->units);
	AUTO_FREE char *to = with_unit(high, quantity->units);
	uint64_t value;

	if (!add_terms(text, quantity, &value) || value < low || value > high)
		return fail(-EINVAL, "'%s' is not a %s from %s to %s (%s)", text, quantity->name,
			    from, to, quantity->hint);
	*result = value;
	return 0;
}

int parse_duration(const char *text, uint64_t low, uint64_t high, uint64_t *result)
{
	return parse_quantity(text, &durations, low, high, result);
}

int parse_size(const char *text, uint64_t low, uint64_t high, uint64_t *result)
{
	return parse_quantity(text, &sizes, low, high, result);
}

int check_unambiguous(const char *text, const char *example_unit)
{
	const char *number = text + strspn(text, "+-" BLANKS);
	int whole = (int)strspn(number, DIGITS), length = (int)strspn(number, "." DIGITS);

	if (length && !number[length + strspn(number + length, BLANKS)])
		return fail(-EINVAL, "'%s' needs a unit, as in %.*s%s", text, length, number,
			    example_unit);
	if (whole >= 1 && whole <= 3 && *number != '0' && length == whole + (int)strlen(".000"))
		return fail(-EINVAL,
			    "the dot in '%s' could mark thousands; leave it out, or give fewer "
			    "decimals",
			    text);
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
