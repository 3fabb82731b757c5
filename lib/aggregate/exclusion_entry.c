/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/aggregate/exclusion_entry.h"

#include <ctype.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "lib/base/files.h"
#include "live.h"
#include "name_hash.h"

#define CGROUP_MOUNT "/sys/fs/cgroup/"

static const char *const types_with_cgroup[] = { "service", "scope", "slice", "socket",
						 "mount",   "swap",  NULL };
static const char *const types_without_cgroup[] = { "target", "timer",     "path",
						    "device", "automount", NULL };

/* Where `systemctl enable` and packages put the links that give a unit a second name. */
static const char *const unit_directories[] = { "/etc/systemd/system", "/run/systemd/system",
						"/usr/lib/systemd/system", "/lib/systemd/system" };

static struct name_hash hash_name(const char *name)
{
	struct name_hash hash = { 0 };

	for (; *name; name++)
		name_hash_add(&hash, *name);
	return hash;
}

static uint64_t unit_key(const char *name)
{
	return UNIT_KEY(hash_name(name).whole);
}

static uint64_t path_key(const char *path)
{
	AUTO_FREE char *names = xstrdup(path);
	uint64_t key = 0;

	for (char *rest = names, *name; (name = strsep(&rest, "/"));)
		if (*name)
			key = key * PATH_FACTOR + hash_name(name).whole;
	return key;
}

static bool has_type(const char *name, const char *const *types)
{
	const char *dot = strrchr(name, '.');

	for (; dot && *types; types++)
		if (strcasecmp(dot + 1, *types) == 0)
			return true;
	return false;
}

static int check_escapes(const char *text)
{
	for (const char *next = text; (next = strchr(next, '\\'));) {
		next += strspn(next, "\\");
		if (*next != 'x' || !isxdigit((unsigned char)next[1]) ||
		    !isxdigit((unsigned char)next[2]))
			return fail(-EINVAL,
				    "'%s' has a backslash that begins no escape such as \\x2d",
				    text);
	}
	return 0;
}

static int check_spelling(const char *text)
{
	if (strlen(text) >= EXCLUSION_ENTRY_SIZE)
		return fail(-EINVAL, "'%.60s...' is over %d bytes", text, EXCLUSION_ENTRY_SIZE - 1);
	if (strchr(text, '#'))
		return fail(-EINVAL,
			    "'%s' has a #; a comment needs a blank before it, outside quotes",
			    text);
	if (strpbrk(text, "*?[]{}$%|~"))
		return fail(-EINVAL,
			    "'%s' is a pattern; give each name in full, or a slice, or a template "
			    "such as db@.service",
			    text);
	for (const char *next = text; *next; next++)
		if (!isgraph((unsigned char)*next) || strchr("\"'`;", *next))
			return fail(-EINVAL,
				    "'%s' has a quote, a semicolon or a character outside ASCII",
				    text);
	return check_escapes(text);
}

/* Rewrites a path with one slash before each name and one at its end. The caller frees it. */
static int clean_path(const char *text, char **result)
{
	const char *unified = startswith(text, "0::");
	AUTO_FREE char *names = xstrdup(unified ? unified : text);
	AUTO_FREE char *path = xstrdup("/");

	if (names[strcspn(names, ":/")] == ':')
		return fail(-EINVAL,
			    "'%s' is not a path; give what follows 0:: in /proc/PID/cgroup", text);

	for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
		AUTO_FREE char *longer = xasprintf("%s%s/", path, name);

		if (streq(name, ".."))
			return fail(-EINVAL, "'%s' has '..' in it", text);
		if (strlen(name) > NAME_MAX)
			return fail(-EINVAL, "'%s' has a name of over %d bytes", text, NAME_MAX);
		if (startswith(name, "cgroup."))
			return fail(-EINVAL, "'%s' is a file of a cgroup; give its directory",
				    text);
		if (*name && !streq(name, "."))
			replace_text(&path, longer);
	}
	*result = TAKE(path);
	return 0;
}

/* Whether a clean path below CGROUP_MOUNT begins with a hierarchy of version 1, such as memory/. */
static bool is_version_1(const char *below)
{
	AUTO_FREE char *top = xasprintf(CGROUP_MOUNT "%.*s", (int)strcspn(below, "/"), below);
	struct statfs status;

	return statfs(top, &status) == 0 && status.f_type == CGROUP_SUPER_MAGIC;
}

int exclusion_entry_of_cgroup(const char *text, struct exclusion_entry *entry)
{
	AUTO_FREE char *path = NULL;
	const char *within;
	int r;

	/* A unit's cgroup lies in a slice, so its bare name is no path from the root. */
	if (!strchr(text, '/') && !strchr(text, ':') && has_type(text, types_with_cgroup))
		return exclusion_entry_of_unit(text, entry);

	r = check_spelling(text);
	if (r < 0)
		return r;
	r = clean_path(text, &path);
	if (r < 0)
		return r;

	within = startswith(path, CGROUP_MOUNT "unified/");
	if (!within)
		within = startswith(path, CGROUP_MOUNT);
	if (within && is_version_1(path + strlen(CGROUP_MOUNT)))
		return fail(-EINVAL,
			    "'%s' is in a hierarchy of cgroup version 1; give what follows 0:: in "
			    "/proc/PID/cgroup",
			    text);

	entry->keys[0] = path_key(within ? within : path);
	if (!entry->keys[0])
		return fail(-EINVAL, "'%s' is the root cgroup, which would exclude everything",
			    text);
	fill_text(entry->text, sizeof(entry->text), text);
	return 0;
}

static int check_unit(const char *text, const char *name)
{
	if (strchr(text, '/'))
		return fail(-EINVAL, "'%s' is a path, which belongs in exclude_cgroups", text);
	if (has_type(text, types_without_cgroup))
		return fail(-EINVAL, "'%s' has no processes; name the units that it starts", text);
	if (strcasecmp(name, "-.slice") == 0)
		return fail(-EINVAL, "'%s' is the root cgroup, which would exclude everything",
			    text);
	if (strlen(name) > NAME_MAX)
		return fail(-EINVAL, "'%s' is longer than a unit's name can be", text);
	if (strchr(".@", *text) || strchr(".:", text[strlen(text) - 1]))
		return fail(-EINVAL, "'%s' is not the name of a unit", text);
	for (const char *next = text; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr(":-_.\\@", *next))
			return fail(-EINVAL, "'%s' has a %c, which the name of a unit cannot have",
				    text, *next);
	return 0;
}

/*
 * Returns the unit that `name` is an alias of, to free, or NULL. A cgroup has the unit's real name:
 * on Debian, sshd.service runs in ssh.service.
 */
static char *resolve_alias(const char *name)
{
	for (size_t i = 0; i < LENGTH(unit_directories); i++) {
		AUTO_FREE char *link = xasprintf("%s/%s", unit_directories[i], name);
		AUTO_FREE char *file = realpath(link, NULL);

		if (!file)
			continue;

		/* A masked unit links to /dev/null and an instance to its template: no aliases. */
		if (!has_type(file, types_with_cgroup) ||
		    (strstr(file, "@.") && !strstr(name, "@.")))
			return NULL;
		return streq(base_name(file), name) ? NULL : xstrdup(base_name(file));
	}
	return NULL;
}

/*
 * A name without a type is a service's, as for systemctl. It stands for the instances too: Debian's
 * postgresql.service runs nothing, and only starts postgresql@15-main.service.
 */
int exclusion_entry_of_unit(const char *text, struct exclusion_entry *entry)
{
	bool typed = has_type(text, types_with_cgroup);
	AUTO_FREE char *name = xasprintf("%s%s", text, typed ? "" : ".service");
	AUTO_FREE char *template = xasprintf("%s@.service", text);
	AUTO_FREE char *real_name = NULL;
	uint64_t *key = entry->keys;
	int r;

	r = check_spelling(text);
	if (r < 0)
		return r;
	r = check_unit(text, name);
	if (r < 0)
		return r;

	*key++ = unit_key(name);
	if (!typed && !strchr(text, '@'))
		*key++ = unit_key(template);
	real_name = resolve_alias(name);
	if (real_name)
		*key = unit_key(real_name);
	fill_text(entry->text, sizeof(entry->text), text);
	return 0;
}

bool exclusion_entry_matches(const struct exclusion_entry *entry, const char *path)
{
	struct name_hash name = hash_name(base_name(path));
	uint64_t whole_path = path_key(path);

	for (size_t i = 0; i < EXCLUSION_ENTRY_KEYS && entry->keys[i]; i++)
		if (entry->keys[i] == whole_path || entry->keys[i] == UNIT_KEY(name.whole) ||
		    entry->keys[i] == UNIT_KEY(name.template))
			return true;
	return false;
}
