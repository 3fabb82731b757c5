/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/exclusion.h"

#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/base/parse.h"
#include "lib/process/cgroups.h"

#define BLANKS " \t"
#define SEPARATORS "," BLANKS
#define CPU_DIRECTORY "/sys/devices/system/cpu"

_Static_assert(2 * EXCLUSION_MAX_ENTRIES * EXCLUSION_ENTRY_KEYS <= EXCLUSION_MAX_KEYS,
	       "the keys of both lists fit");

/* Calls `take` for each word of a list. */
static int visit(const char *list, int (*take)(char *word, void *context), void *context)
{
	AUTO_FREE char *words = xstrdup(list);

	for (char *rest = words, *word; (word = strsep(&rest, SEPARATORS));) {
		int r = *word ? take(word, context) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

static int take_cpus(char *word, void *context)
{
	struct exclusions *into = context;
	AUTO_FREE char *text = xstrdup(word);
	const char *low = strsep(&word, "-");
	uint64_t first, last;

	if (parse_number(low, 0, EXCLUSION_MAX_CPUS - 1, &first) < 0 ||
	    parse_number(word ?: low, first, EXCLUSION_MAX_CPUS - 1, &last) < 0)
		return fail(-EINVAL, "'%s' is not a CPU below %d, nor a range such as 2-5", text,
			    EXCLUSION_MAX_CPUS);
	memset(&into->cpus[first], true, last - first + 1);
	return 0;
}

static int parse_cpus(const char *text, void *field)
{
	AUTO_FREE struct exclusions *test = NEW(struct exclusions);
	int r;

	if (strlen(text) >= OPTION_TEXT_SIZE)
		return fail(-EINVAL, "the value is over %d bytes", OPTION_TEXT_SIZE - 1);
	r = visit(text, take_cpus, test);
	if (r < 0)
		return r;
	fill_text(field, OPTION_TEXT_SIZE, text);
	return 0;
}

struct list_reader {
	struct exclusion_list list;
	int (*parse)(const char *text, struct exclusion_entry *entry);
};

static int take_entry(char *word, void *context)
{
	struct list_reader *reader = context;
	struct exclusion_list *list = &reader->list;

	if (list->count == EXCLUSION_MAX_ENTRIES)
		return fail(-E2BIG, "'%s' is one too many; the list holds %d", word,
			    EXCLUSION_MAX_ENTRIES);
	return reader->parse(word, &list->entries[list->count++]);
}

static int parse_list(const char *text, struct exclusion_list *result,
		      int (*parse)(const char *text, struct exclusion_entry *entry))
{
	AUTO_FREE struct list_reader *reader = NEW(struct list_reader);
	int r;

	reader->parse = parse;
	r = visit(text, take_entry, reader);
	if (r < 0)
		return r;
	*result = reader->list;
	return 0;
}

/* Refuses a blank in a path: "/my app" would be taken for two paths, neither of which exists. */
static int check_blanks(const char *text)
{
	for (const char *end = text; (end = strpbrk(end, BLANKS));) {
		const char *next = end + strspn(end, BLANKS);

		if (end > text && end[-1] != ',' && !strchr(",/#", *next) &&
		    !startswith(next, "0::"))
			return fail(
				-EINVAL,
				"the blank before '%.*s' is unclear; put a comma between paths, "
				"or \\x20 for a blank within one",
				(int)strcspn(next, SEPARATORS), next);
		end = next;
	}
	return 0;
}

static int parse_cgroups(const char *text, void *field)
{
	int r = check_blanks(text);

	if (r < 0)
		return r;
	return parse_list(text, field, exclusion_entry_of_cgroup);
}

static int parse_units(const char *text, void *field)
{
	return parse_list(text, field, exclusion_entry_of_unit);
}

#define AT(field) offsetof(struct exclusion_settings, field)

const struct option_spec exclusion_options[] = {
	{ "exclude-cpus", "LIST", "leave these CPUs alone, such as 0,4-7", OPTION_CUSTOM, AT(cpus),
	  .parse = parse_cpus, .once = true },
	{ "exclude-isolated", "YES|NO", "leave isolated and nohz_full CPUs alone", OPTION_CUSTOM,
	  AT(isolated), "yes", .parse = option_parse_yes_or_no },
	{ "exclude-cgroups", "PATHS", "never sample these cgroups, or those below them",
	  OPTION_CUSTOM, AT(cgroups), .parse = parse_cgroups, .once = true },
	{ "exclude-units", "UNITS", "never sample these systemd units or slices", OPTION_CUSTOM,
	  AT(units), .parse = parse_units, .once = true },
	{ 0 },
};

/* Excludes the CPUs in one of the kernel's lists. The file may be absent, or say "(null)". */
static void take_kernel_list(const char *name, struct exclusions *into)
{
	AUTO_FREE char *list = read_text(CPU_DIRECTORY "/%s", name);

	visit(list ?: "", take_cpus, into);
}

static bool leaves_a_cpu(const struct exclusions *exclusions)
{
	AUTO_FREE struct exclusions *online = NEW(struct exclusions);

	take_kernel_list("online", online);
	for (size_t cpu = 0; cpu < EXCLUSION_MAX_CPUS; cpu++)
		if (online->cpus[cpu] && !exclusions->cpus[cpu])
			return true;
	return false;
}

/* Sets into->root to the id of the root cgroup, which is the number of its inode. */
static int find_root(struct exclusions *into)
{
	AUTO_CLOSE int fd = cgroup_open("/");
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(-EOPNOTSUPP, "excluding cgroups or units needs cgroup version 2");
	into->root = status.st_ino;
	return 0;
}

static size_t add_keys(const struct exclusion_list *list, struct exclusions *into, size_t count)
{
	for (size_t i = 0; i < list->count; i++)
		for (size_t k = 0; k < EXCLUSION_ENTRY_KEYS && list->entries[i].keys[k]; k++)
			into->keys[count++] = list->entries[i].keys[k];
	return count;
}

int exclusions_compile(const struct exclusion_settings *settings, struct exclusions *result)
{
	size_t count;
	int r;

	if (settings->isolated) {
		take_kernel_list("isolated", result);
		take_kernel_list("nohz_full", result);
	}

	r = visit(settings->cpus, take_cpus, result);
	if (r < 0)
		return r;
	if (*settings->cpus && !leaves_a_cpu(result))
		return fail(-EINVAL, "every CPU that is online is excluded");

	count = add_keys(&settings->cgroups, result, 0);
	count = add_keys(&settings->units, result, count);
	return count ? find_root(result) : 0;
}
