/* SPDX-License-Identifier: BSD-2-Clause */

#include "lib/base/parse.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
#define LATEST_SECOND ((time_t)(INT64_MAX / SECOND))
#define DAY_SECONDS ((time_t)(DAY / SECOND))
#define TM_YEAR_1970 70

/* A Unix time in seconds has had this many digits since 2001. */
#define TIMESTAMP_DIGITS 10
#define COMPACT_DATE_DIGITS 8

/* A date as it was written, before its zone is applied. */
struct written {
	struct tm tm;
	uint64_t nanoseconds;
	int weekday; /* -1 if none was written */
	bool has_year;
	bool has_clock;
	bool has_offset;
	long offset;       /* seconds east of UTC */
	char zone_name[8]; /* such as CET */
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Each take_ function moves `*rest` past what it has read, or else changes nothing. */
static bool take_word(const char **rest, const char *word)
{
	size_t length = strlen(word);

	if (strncasecmp(*rest, word, length) != 0 || isalpha((unsigned char)(*rest)[length]))
		return false;
	*rest += length;
	return true;
}

static bool take_format(const char **rest, const char *format, struct tm *tm)
{
	struct tm changed = *tm;
	const char *end = strptime(*rest, format, &changed);

	/* Refuse early years: %Y also reads the 01 of 01/02/26, and the 14 of "Jan 31 14:05". */
	if (!end || changed.tm_year < TM_YEAR_1970 - 1)
		return false;
	*tm = changed;
	*rest = end;
	return true;
}

static uint64_t take_fraction(const char **rest)
{
	uint64_t nanoseconds = 0;

	if ((**rest != '.' && **rest != ',') || !isdigit((unsigned char)(*rest)[1]))
		return 0;
	for (uint64_t worth = SECOND / 10; isdigit((unsigned char)*++*rest); worth /= 10)
		nanoseconds += (**rest - '0') * worth;
	return nanoseconds;
}

static void take_weekday(const char **rest, struct written *written)
{
	struct tm tm = written->tm;

	written->weekday = -1;
	if (!take_format(rest, "%a", &tm))
		return;
	written->weekday = tm.tm_wday;
	*rest += strspn(*rest, "," BLANKS);
}

/* Reads YYYYMMDD. strptime alone would read the 2 of an impossible month 24 as February. */
static bool take_compact_day(const char **rest, struct tm *tm)
{
	AUTO_FREE char *dashed = xasprintf("%.4s-%.2s-%.2s", *rest, *rest + 4, *rest + 6);
	const char *end = dashed;

	if (!take_format(&end, "%Y-%m-%d", tm) || *end)
		return false;
	*rest += COMPACT_DATE_DIGITS;
	return true;
}

/* Reads the day. `written` holds today's date at first, which "yesterday" is relative to. */
static bool take_day(const char **rest, struct written *written)
{
	static const char *const words[] = { "yesterday", "today", "tomorrow" };
	static const char *const formats[] = { "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d/%b/%Y",
					       "%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%b %d %Y" };
	size_t digits = strspn(*rest, DIGITS);

	written->has_year = true;
	for (int i = 0; i < (int)LENGTH(words); i++) {
		if (!take_word(rest, words[i]))
			continue;
		written->tm.tm_mday += i - 1;
		timegm(&written->tm);
		return true;
	}
	for (size_t i = 0; i < LENGTH(formats); i++)
		if (take_format(rest, formats[i], &written->tm))
			return !isdigit((unsigned char)**rest);
	if (digits == COMPACT_DATE_DIGITS || digits == strlen("YYYYMMDDhhmm") ||
	    digits == strlen("YYYYMMDDhhmmss"))
		return take_compact_day(rest, &written->tm);

	written->has_year = !take_format(rest, "%b %d", &written->tm);
	return !written->has_year;
}

static bool take_clock(const char **rest, bool may_be_compact, struct written *written)
{
	size_t digits = strspn(*rest, DIGITS);
	struct tm *tm = &written->tm;

	if (take_format(rest, "%I:%M:%S %p", tm) || take_format(rest, "%I:%M %p", tm))
		return true;
	if (take_format(rest, "%H:%M:%S", tm) ||
	    (may_be_compact && digits == strlen("hhmmss") && take_format(rest, "%H%M%S", tm))) {
		written->nanoseconds = take_fraction(rest);
		return true;
	}
	return take_format(rest, "%H:%M", tm) ||
	       (may_be_compact && digits == strlen("hhmm") && take_format(rest, "%H%M", tm));
}

/* Reads the zone. Go's logs have both an offset and a name, and the offset then decides. */
static void take_zone(const char **rest, struct written *written)
{
	struct tm tm = written->tm;
	size_t letters = 0;

	*rest = skip_blanks(*rest);
	written->has_offset =
		take_word(rest, "UTC") || take_word(rest, "GMT") || take_word(rest, "Z");

	/* No offset is read after "UTC": UTC+1 means east to people and west to POSIX. */
	if (!written->has_offset && written->has_clock && (**rest == '+' || **rest == '-') &&
	    take_format(rest, "%z", &tm)) {
		written->has_offset = true;
		written->offset = tm.tm_gmtoff;
		*rest = skip_blanks(*rest);
	}

	while (isupper((unsigned char)(*rest)[letters]) && letters < sizeof(written->zone_name) - 1)
		letters++;
	if (letters < strlen("CET"))
		return;
	memcpy(written->zone_name, *rest, letters);
	*rest += letters;
}

static bool read_date(const char *text, time_t now, struct written *written)
{
	const char *rest = text, *clock;
	bool has_day;

	localtime_r(&now, &written->tm);
	written->tm.tm_hour = written->tm.tm_min = written->tm.tm_sec = 0;

	take_weekday(&rest, written);
	has_day = take_day(&rest, written);
	clock = has_day ? rest + strspn(rest, "Tt_:," BLANKS) : rest;
	written->has_clock = take_clock(&clock, has_day && written->has_year, written);
	if (written->has_clock)
		rest = clock;
	take_zone(&rest, written);

	/* The output of date(1) has the year after the zone. */
	if (!written->has_year)
		written->has_year = take_format(&rest, " %Y", &written->tm);
	return (has_day || written->has_clock) && !*skip_blanks(rest);
}

/* Converts the date as if it were UTC. One without a year, as in syslog, is the most recent. */
static int count_seconds(const char *text, const struct written *written, time_t now,
			 time_t *result)
{
	struct tm tm = written->tm;
	time_t seconds = timegm(&tm);

	if (!written->has_year && seconds > now + DAY_SECONDS) {
		tm = written->tm;
		tm.tm_year--;
		seconds = timegm(&tm);
	}
	if (tm.tm_mon != written->tm.tm_mon && written->tm.tm_sec < 60)
		return fail(-EINVAL, "'%s' is not a time: that month has no such day", text);
	if (written->weekday >= 0 && written->weekday != tm.tm_wday)
		return fail(-EINVAL, "'%s' is not a time: that date falls on another weekday",
			    text);
	*result = seconds;
	return 0;
}

static long local_offset(time_t time)
{
	struct tm tm;

	return localtime_r(&time, &tm) ? tm.tm_gmtoff : 0;
}

/* Whether the local clock shows `shown` at this offset, under the zone's name if one is given. */
static bool offset_fits(time_t shown, long offset, const char *zone_name)
{
	time_t time = shown - offset;
	struct tm tm;

	return localtime_r(&time, &tm) && tm.tm_gmtoff == offset &&
	       (!*zone_name || streq(tm.tm_zone, zone_name));
}

static char *offset_text(long offset)
{
	return xasprintf("%c%02ld:%02ld", offset < 0 ? '-' : '+', labs(offset) / 3600,
			 labs(offset) / 60 % 60);
}

/*
 * Finds the UTC offset of a local time, and refuses one that a change of the clocks makes
 * ambiguous, where mktime would guess. A day without a time begins as early as it can.
 */
static int find_local_offset(const char *text, const struct written *written, time_t shown,
			     long *result)
{
	long before = local_offset(shown - DAY_SECONDS), after = local_offset(shown + DAY_SECONDS);
	bool fits_before = offset_fits(shown, before, written->zone_name);
	bool fits_after = offset_fits(shown, after, written->zone_name);
	AUTO_FREE char *first = offset_text(before), *second = offset_text(after);

	if (!fits_before && !fits_after && *written->zone_name)
		return fail(-EINVAL,
			    "'%s': %s is not this machine's zone at that time; write an offset "
			    "such as +01:00, or UTC",
			    text, written->zone_name);
	if (written->has_clock && before != after && fits_before == fits_after)
		return fail(-EINVAL, "'%s' %s here, as the clocks change; add %s or %s", text,
			    fits_before ? "happens twice" : "is skipped", first, second);
	*result = fits_after && !fits_before ? after : before;
	return 0;
}

static int apply_zone(const char *text, const struct written *written, time_t now, uint64_t *result)
{
	long offset = written->offset;
	time_t seconds;
	int r;

	r = count_seconds(text, written, now, &seconds);
	if (r < 0)
		return r;

	if (!written->has_offset) {
		r = find_local_offset(text, written, seconds, &offset);
		if (r < 0)
			return r;
	}

	seconds -= offset;
	if (seconds >= LATEST_SECOND)
		return fail(-EINVAL, "'%s' is not a time before the year 2262", text);
	*result = seconds < 0 ? 0 : seconds * SECOND + written->nanoseconds;
	return 0;
}

/* Reads a Unix time. Its length tells seconds from milli-, micro- and nanoseconds. */
static bool read_timestamp(const char *text, uint64_t *result)
{
	bool marked = *text == '@';
	const char *rest = text + marked;
	size_t digits = strspn(rest, DIGITS);
	uint64_t count = strtoull(rest, NULL, 10), unit = SECOND, fraction;

	rest += digits;
	fraction = take_fraction(&rest);
	for (; digits >= TIMESTAMP_DIGITS + 3 && unit > 1; digits -= 3)
		unit /= 1000;
	if (*rest || !digits || digits > TIMESTAMP_DIGITS ||
	    (digits < TIMESTAMP_DIGITS && !marked) || count >= INT64_MAX / unit)
		return false;

	*result = count * unit + fraction / (SECOND / unit);
	return true;
}

static bool is_bare_number(const char *text)
{
	return *text && !text[strspn(text, "+-." DIGITS BLANKS)] && !strchr(text + 1, '-');
}

/* Reads an age: "24h", "-24h", "now-24h" or "24h ago". */
static bool read_age(const char *text, uint64_t *result)
{
	const char *ago = strcasestr(text, " ago");
	AUTO_FREE char *span = NULL;

	if (take_word(&text, "now") && *text != '-') {
		*result = 0;
		return !*text;
	}
	text += *text == '-';
	span = ago && !ago[strlen(" ago")] ? must(strndup(text, ago - text)) : xstrdup(text);
	return *span != '+' && !is_bare_number(span) &&
	       parse_duration(span, 0, INT64_MAX, result) == 0;
}

static int refuse(const char *text)
{
	int length = 0;

	sscanf(text, "%*2[0-9]%*1[-./]%*2[0-9]%*1[-./]%*1[0-9]%n", &length);
	if (length)
		return fail(-EINVAL,
			    "'%s' could have its day or its month first; write the date as "
			    "YYYY-MM-DD",
			    text);
	if (is_bare_number(text))
		return fail(-EINVAL,
			    "'%s' is not a time; add a unit for an age, as in 30d or 30min, or "
			    "write a date as YYYY-MM-DD, or @ before seconds since 1970",
			    text);
	return fail(-EINVAL,
		    "'%s' is not a time; try 24h, yesterday, '2026-01-31 14:05', "
		    "2026-01-31T14:05:00+01:00 or @1700000000",
		    text);
}

int parse_time(const char *text, uint64_t *result)
{
	uint64_t now = wall_now(), time, age;
	struct written written = { 0 };
	int r = 0;

	tzset();
	text = skip_blanks(text);
	if (read_age(text, &age))
		time = now - min(age, now);
	else if (read_date(text, (time_t)(now / SECOND), &written))
		r = apply_zone(text, &written, (time_t)(now / SECOND), &time);
	else if (!read_timestamp(text, &time))
		r = refuse(text);
	if (r < 0)
		return r;

	*result = max(time, 1);
	return 0;
}
