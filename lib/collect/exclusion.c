/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/exclusion.h"

#include <ctype.h>
#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/base/parse.h"
#include "lib/collect/cgroups.h"

#define SEPARATORS ", \t"
#define CPU_DIRECTORY "/sys/devices/system/cpu"
#define MAX_NAMES (EXCLUSION_MAX_KEYS / 2) /* of cgroups, and again of units */

/* Calls `take` for each word of a list. */
static int visit(const char *list, int (*take)(char *word, struct exclusions *into),
		 struct exclusions *into, size_t limit)
{
	AUTO_FREE char *words = copy_text(list);
	size_t count = 0;
	int r = 0;

	for (char *rest = words, *word; r >= 0 && (word = strsep(&rest, SEPARATORS));) {
		if (*word && ++count > limit)
			return fail(-E2BIG, "the list has more than %zu items", limit);
		r = *word ? take(word, into) : 0;
	}
	return r;
}

static int take_cpus(char *word, struct exclusions *into)
{
	AUTO_FREE char *text = copy_text(word);
	const char *low = strsep(&word, "-");
	uint64_t first, last;

	if (parse_number(low, 0, EXCLUSION_MAX_CPUS - 1, &first) < 0 ||
	    parse_number(word ?: low, first, EXCLUSION_MAX_CPUS - 1, &last) < 0)
		return fail(-EINVAL, "'%s' is not a CPU below %d, nor a range such as 2-5", text,
			    EXCLUSION_MAX_CPUS);
	memset(&into->cpus[first], true, last - first + 1);
	return 0;
}

static uint64_t hash_name(const char *name)
{
	uint64_t hash = NAME_HASH_START;

	for (; *name; name++)
		hash = NAME_HASH_ADD(hash, *name);
	return hash;
}

static int add_key(struct exclusions *into, uint64_t key)
{
	size_t count = 0;

	while (into->keys[count])
		count++;
	into->keys[count] = key;
	return 0;
}

/* A name that is mistyped matches nothing, and nobody would notice. */
static int check_name(const char *word)
{
	for (const char *next = word; *next; next++)
		if (!isgraph((unsigned char)*next) || strchr("\"';", *next))
			return fail(-EINVAL,
				    "'%s' has a quote, a semicolon or a character outside ASCII",
				    word);
	if (strpbrk(word, "*?["))
		return fail(-EINVAL, "'%s' is a pattern; give each name in full", word);
	return 0;
}

static int take_cgroup(char *word, struct exclusions *into)
{
	AUTO_FREE char *path = copy_text(cgroup_path_within(word));
	uint64_t key = 0;

	for (char *rest = path, *name; (name = strsep(&rest, "/"));) {
		if (same_text(name, ".."))
			return fail(-EINVAL, "'%s' has '..' in it", word);
		if (*name && !same_text(name, "."))
			key = key * PATH_FACTOR + hash_name(name);
	}
	if (!key)
		return fail(-EINVAL, "'%s' is the root cgroup, which would exclude everything",
			    word);
	return check_name(word) ?: add_key(into, key);
}

/* As for systemctl, a name without a unit's suffix is a service's. */
static int take_unit(char *word, struct exclusions *into)
{
	static const char *const suffixes[] = { ".service", ".scope", ".slice",
						".socket",  ".mount", ".swap" };
	AUTO_FREE char *service = format_text("%s.service", word);
	const char *name = service;

	if (strchr(word, '/'))
		return fail(-EINVAL, "'%s' is a path, and not the name of a unit", word);
	for (size_t i = 0; i < LENGTH(suffixes); i++)
		if (same_text(strrchr(word, '.'), suffixes[i]))
			name = word;
	return check_name(word) ?: add_key(into, UNIT_KEY(hash_name(name)));
}

static int parse_list(const char *text, char *field, int (*take)(char *, struct exclusions *),
		      size_t limit)
{
	AUTO_FREE struct exclusions *trial = NEW(struct exclusions);
	int r;

	if (strlen(text) >= OPTION_TEXT_SIZE)
		return fail(-EINVAL, "the value is over %d bytes", OPTION_TEXT_SIZE - 1);
	r = visit(text, take, trial, limit);
	if (r >= 0)
		fill_text(field, OPTION_TEXT_SIZE, text);
	return r;
}

static int parse_cpus(const char *text, void *field)
{
	return parse_list(text, field, take_cpus, SIZE_MAX);
}

static int parse_cgroups(const char *text, void *field)
{
	return parse_list(text, field, take_cgroup, MAX_NAMES);
}

static int parse_units(const char *text, void *field)
{
	return parse_list(text, field, take_unit, MAX_NAMES);
}

static int parse_yes_or_no(const char *text, void *field)
{
	return option_set(&(struct option_spec){ .type = OPTION_FLAG }, field, text);
}

#define AT(field) offsetof(struct exclusion_settings, field)

const struct option_spec exclusion_options[] = {
	{ "exclude-cpus", "LIST", "leave these CPUs alone, such as 0,4-7", OPTION_CUSTOM, AT(cpus),
	  .parse = parse_cpus },
	{ "exclude-isolated", "YES|NO", "leave isolated and nohz_full CPUs alone", OPTION_CUSTOM,
	  AT(isolated), "yes", .parse = parse_yes_or_no },
	{ "exclude-cgroups", "PATHS", "never sample these cgroups, or those below them",
	  OPTION_CUSTOM, AT(cgroups), .parse = parse_cgroups },
	{ "exclude-units", "UNITS", "never sample these systemd units or slices", OPTION_CUSTOM,
	  AT(units), .parse = parse_units },
	{ 0 },
};

/* A kernel may lack the file, or write "(null)" in it. */
static void take_kernel_list(const char *name, struct exclusions *into)
{
	AUTO_FREE char *list = read_text(CPU_DIRECTORY "/%s", name);

	visit(list ?: "", take_cpus, into, SIZE_MAX);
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

/* A cgroup's id is the number of its inode. */
static int find_root(struct exclusions *into)
{
	AUTO_CLOSE int fd = cgroup_open("/");
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(-EOPNOTSUPP, "excluding cgroups or units needs cgroup version 2");
	into->root = status.st_ino;
	return 0;
}

int exclusions_compile(const struct exclusion_settings *settings, struct exclusions *result)
{
	int r;

	if (settings->isolated) {
		take_kernel_list("isolated", result);
		take_kernel_list("nohz_full", result);
	}

	r = visit(settings->cpus, take_cpus, result, SIZE_MAX);
	if (r >= 0 && *settings->cpus && !leaves_a_cpu(result))
		r = fail(-EINVAL, "every CPU that is online is excluded");
	if (r >= 0)
		r = visit(settings->cgroups, take_cgroup, result, MAX_NAMES);
	if (r >= 0)
		r = visit(settings->units, take_unit, result, MAX_NAMES);
	return r >= 0 && result->keys[0] ? find_root(result) : r;
}
