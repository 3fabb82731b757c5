/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwind_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/unwind/architecture.h"

#define DEFAULT_PATH "/bin:/usr/bin"
#define LISTING_LIMIT (1 * MIB)
#define BLANKS " \t\n"

/* The kernel reads only this many bytes of a script's first line. */
#define FIRST_LINE_SIZE 256

void paths_clear(struct paths *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		free(paths->items[i]);
	free(paths->items);
	*paths = (struct paths){ 0 };
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Returns what execvp would run, as an absolute path that the caller frees, or NULL. */
static char *find_program(const char *name)
{
	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: DEFAULT_PATH);

	if (strchr(name, '/'))
		return is_program(name) ? realpath(name, NULL) : NULL;

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);

		if (is_program(path))
			return realpath(path, NULL);
	}
	return NULL;
}

/* Returns the program that a script names, directly or through env; NULL if it is no script. */
static char *find_interpreter(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[FIRST_LINE_SIZE], *rest;
	const char *name;

	if (!file || !fgets(line, sizeof(line), file) || !startswith(line, "#!"))
		return NULL;

	name = strtok_r(line + strlen("#!"), BLANKS, &rest);
	if (name && streq(base_name(name), "env"))
		name = strtok_r(NULL, BLANKS, &rest);
	return name ? find_program(name) : NULL;
}

/* Returns the variables that steer the dynamic linker. Free the list, but not its strings. */
static char **linker_environment(void)
{
	char **kept = NULL;
	size_t count = 0;

	for (char **variable = environ; *variable; variable++)
		if (startswith(*variable, "LD_") || startswith(*variable, "GLIBC_TUNABLES="))
			*APPEND(kept, count) = *variable;
	*APPEND(kept, count) = NULL;
	return kept;
}

/* Returns whether a dynamic linker has listed all of a program's libraries. That does not run it.
 */
static bool ask_linker(const char *linker, char *program, struct buffer *listing)
{
	char *arguments[] = { (char *)linker, (char[]){ "--list" }, program, NULL };
	AUTO_FREE char **environment = linker_environment();
	posix_spawn_file_actions_t actions;
	int ends[2], error, status;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	error = posix_spawn(&pid, linker, &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	read_rest(ends[0], listing, LISTING_LIMIT);
	close(ends[0]);
	return !error && waitpid(pid, &status, 0) == pid && status == 0;
}

/* Parses a line of the linker's listing: "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)". */
static void add_library(char *line, struct paths *paths)
{
	char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
	char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, BLANKS);

	if (!address || address <= path)
		return;
	address[-1] = '\0';
	for (size_t i = 0; i < paths->count; i++)
		if (streq(paths->items[i], path))
			return;
	if (strchr(path, '/'))
		*APPEND(paths->items, paths->count) = xstrdup(path);
}

void command_list_code(const char *command, struct paths *paths)
{
	AUTO_FREE char *named = find_program(command);
	AUTO_BUFFER struct buffer listing = { 0 };
	char *program;

	if (!named)
		return;

	program = find_interpreter(named) ?: TAKE(named);
	*APPEND(paths->items, paths->count) = program;
	for (size_t i = 0; i < LENGTH(unwind_dynamic_linkers); i++)
		if (ask_linker(unwind_dynamic_linkers[i], program, &listing))
			break;
	for (char *rest = (char *)listing.data, *line; (line = strsep(&rest, "\n"));)
		add_library(line, paths);
}
