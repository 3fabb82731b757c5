/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/bolt_log.h"

#define TAKEN " : taken branches"
#define CALLS " : all function calls"

static const char *start_of_line(const char *log, const char *place)
{
	while (place > log && place[-1] != '\n')
		place--;
	return place;
}

/* Reads the figure before a label, and moves `rest` past it. It is NULL if there is none. */
static uint64_t take_figure(const char **rest, const char *label)
{
	const char *log = *rest, *place = log ? strstr(log, label) : NULL;

	*rest = place ? place + strlen(label) : NULL;
	return place ? strtoull(start_of_line(log, place), NULL, 10) : 0;
}

/* BOLT prints a second table only if it differs from the first. */
bool bolt_log_taken_branches(const char *log, uint64_t *before, uint64_t *after)
{
	*before = 2 * take_figure(&log, CALLS);
	*before += take_figure(&log, TAKEN);
	if (!log)
		return false;

	*after = 2 * take_figure(&log, CALLS);
	*after += take_figure(&log, TAKEN);
	if (!log)
		*after = *before;
	return true;
}

/* Reads the share in a line such as "... responsible for 98.36% samples". It is 0 without one. */
static double share_of_samples(const char *log, const char *beginning)
{
	static const char words[] = "responsible for ";
	const char *line = strstr(log, beginning);
	const char *figure = line ? memmem(line, strcspn(line, "\n"), words, strlen(words)) : NULL;
	double share = figure ? strtod(figure + strlen(words), NULL) / 100 : 0;

	return share >= 0 && share <= 1 ? share : 0;
}

struct bolt_staleness bolt_log_staleness(const char *log)
{
	return (struct bolt_staleness){
		share_of_samples(log, "BOLT-INFO: inferred profile for "),
		share_of_samples(log, "BOLT-INFO: inference found an exact match for "),
	};
}

/* BOLT says "... in function NAME/1(*2). Consider adding this function to --skip-funcs=...". */
char *bolt_log_function_to_skip(const char *log)
{
	const char *advice = strstr(log, ". Consider adding this function to --skip-funcs");
	const char *name = advice;

	if (!advice)
		return NULL;
	while (name > log && !isspace((unsigned char)name[-1]))
		name--;
	return must(strndup(name, min(strcspn(name, "("), advice - name)));
}
