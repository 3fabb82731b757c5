/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/tools.h"

#include "lib/base/files.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define OLDEST_LLVM 14
#define NEWEST_LLVM 60

/* Resolves only the directory: some programs are links to one that acts on the name it is run by.
 */
static char *program_in(const char *directory, const char *name)
{
	AUTO_FREE char *absolute = realpath(directory, NULL);
	AUTO_FREE char *path = absolute ? xasprintf("%s/%s", absolute, name) : NULL;
	struct stat status;

	if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) || access(path, X_OK) < 0)
		return NULL;
	return TAKE(path);
}

static char *program_on_path(const char *name)
{
	AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: DEFAULT_PATH);
	char *path = NULL;

	for (char *rest = directories, *directory; !path && (directory = strsep(&rest, ":"));)
		path = program_in(directory, name);
	return path;
}

static char *llvm_program(const char *name, uint32_t version)
{
	AUTO_FREE char *versioned = xasprintf("%s-%u", name, version);
	AUTO_FREE char *directory = xasprintf("/usr/lib/llvm-%u/bin", version);

	return program_on_path(versioned) ?: program_in(directory, name);
}

static int fail_missing(const char *name, const char *package)
{
	return fail(-ENOENT,
		    "cannot find %s; install it (Debian's package is %s), or put it on the PATH",
		    name, package);
}

int find_tool(const char *name, const char *package, char **path)
{
	*path = program_on_path(name);
	return *path ? 0 : fail_missing(name, package);
}

int find_llvm_tool(const char *name, uint32_t version, const char *package, char **path)
{
	*path = version ? llvm_program(name, version) : NULL;
	if (!*path)
		*path = program_on_path(name);
	for (version = NEWEST_LLVM; !*path && version >= OLDEST_LLVM; version--)
		*path = llvm_program(name, version);
	return *path ? 0 : fail_missing(name, package);
}

int find_tool_beside(const char *other, const char *name, char **path)
{
	const char *suffix = strrchr(base_name(other), '-');
	AUTO_FREE char *twin = xasprintf("%s%s", name, suffix && isdigit(suffix[1]) ? suffix : "");
	AUTO_FREE char *directory = directory_name(other), *target = realpath(other, NULL);
	AUTO_FREE char *target_directory = directory_name(target ?: other);

	*path = program_in(directory, twin) ?: program_in(target_directory, name);
	return *path ? 0 : fail(-ENOENT, "cannot find %s, which belongs beside %s", name, other);
}
