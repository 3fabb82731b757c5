/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/workspace.h"

#include <dirent.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"

#define MAX_LOG_SIZE GIB
#define MAX_COMPLAINT 600

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ };

/* These are for the signal handler. */
static const struct workspace *volatile current;
static volatile pid_t running;

/* It makes only system calls, so that a signal handler can use it. */
static void remove_directory(const struct workspace *workspace)
{
	char entries[4096] __attribute__((aligned(__alignof__(struct dirent64))));
	ssize_t size;

	/* NOLINTNEXTLINE(bugprone-signal-handler): unlike readdir, it is a plain system call */
	while ((size = getdents64(workspace->directory, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);

			unlinkat(workspace->directory, entry->d_name, 0);
			at += entry->d_reclen;
		}
	}
	rmdir(workspace->path);
}

static void end_by_signal(int number)
{
	if (running && kill(running, SIGKILL) == 0)
		waitpid(running, NULL, 0);
	if (current)
		remove_directory(current);
	signal(number, SIG_DFL);
	raise(number);
}

int workspace_open(struct workspace *workspace, bool verbose)
{
	AUTO_FREE char *path = xasprintf("%s/brprof-XXXXXX", temporary_directory());
	int directory;

	if (!mkdtemp(path))
		return fail_errno("cannot create a directory in %s", temporary_directory());
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0) {
		int r = fail_errno("cannot open %s", path);

		rmdir(path);
		return r;
	}

	*workspace = (struct workspace){ TAKE(path), directory, verbose };
	current = workspace;
	for (size_t i = 0; i < LENGTH(ending_signals); i++)
		if (!signal_is_ignored(ending_signals[i]))
			signal(ending_signals[i], end_by_signal);

	/* If SIGCHLD is ignored, as a parent may have left it, exit statuses are thrown away. */
	signal(SIGCHLD, SIG_DFL);
	return 0;
}

void workspace_close(struct workspace *workspace)
{
	if (!workspace->path)
		return;

	remove_directory(workspace);
	current = NULL;
	close(workspace->directory);
	free(workspace->path);
	free(workspace->log);
	*workspace = (struct workspace){ 0 };
}

void command_add(struct command *command, const char *format, ...)
{
	va_list arguments;
	char *word;

	va_start(arguments, format);
	if (vasprintf(&word, format, arguments) < 0)
		word = NULL;
	va_end(arguments);
	*APPEND(command->words, command->count) = must(word);
}

void command_add_all(struct command *command, const char *const *words)
{
	for (; *words; words++)
		command_add(command, "%s", *words);
}

void command_clear(struct command *command)
{
	for (size_t i = 0; i < command->count; i++)
		free(command->words[i]);
	free(command->words);
	*command = (struct command){ 0 };
}

static void show_command(const struct command *command)
{
	AUTO_FREE char *line = NULL;

	for (size_t i = 0; i < command->count; i++)
		text_extend(&line, " ", text_for_shell(command->words[i]));
	log_info("running %s", line);
}

static int spawn_and_wait(const struct workspace *workspace, const struct command *command, int log,
			  int *status)
{
	AUTO_FREE char **words = allocate(command->count + 1, sizeof(*words));
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, before;
	pid_t pid;
	int error;

	memcpy(words, command->words, command->count * sizeof(*words));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addfchdir_np(&actions, workspace->directory);
	posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	/* Signals wait until their handler knows which program to end. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &before);
	error = posix_spawn(&pid, words[0], &actions, &attributes, words, environ);
	running = error ? 0 : pid;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	if (error)
		return fail(-error, "cannot run %s: %s", words[0], strerror(error));

	error = TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0;
	running = 0;
	return error ? fail_errno("cannot wait for %s", words[0]) : 0;
}

static int read_log(struct workspace *workspace, int log)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int r = lseek(log, 0, SEEK_SET) < 0 ? negative_errno()
					    : read_rest(log, &text, MAX_LOG_SIZE);

	if (r < 0)
		return fail(r, "cannot read a program's output: %s", strerror(-r));
	replace_text(&workspace->log, (const char *)text.data ?: "");
	return 0;
}

static void show_log(const char *log)
{
	AUTO_FREE char *lines = xstrdup(log);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			log_info("  %s", line);
}

/* Gives the first line that speaks of an error, or else the last one, to free. */
static char *complaint_in(const char *log)
{
	const char *line = strcasestr(log, "error:") ?: strstr(log, "Assertion");

	if (!line)
		for (line = log + strlen(log); line > log && line[-1] == '\n';)
			line--;
	while (line > log && line[-1] != '\n')
		line--;
	return must(strndup(line, min(strcspn(line, "\n"), MAX_COMPLAINT)));
}

static int check_status(const struct workspace *workspace, const char *name, int status)
{
	AUTO_FREE char *complaint = complaint_in(workspace->log);
	const char *hint = workspace->verbose ? "" : " (--verbose shows all that it printed)";

	if (WIFSIGNALED(status))
		return fail(-ECHILD, "%s died of SIG%s%s: %s", name,
			    sigabbrev_np(WTERMSIG(status)) ?: "RT", hint, complaint);
	if (WEXITSTATUS(status))
		return fail(-ECHILD, "%s failed%s: %s", name, hint, complaint);
	return 0;
}

int workspace_run(struct workspace *workspace, const struct command *command)
{
	const char *name = base_name(command->words[0]);
	AUTO_CLOSE int log = memfd_create("log", MFD_CLOEXEC);
	int status = 0, r;

	if (log < 0)
		return fail_errno("cannot run %s", name);

	show_command(command);
	progress_stage(0, "running %s", name);
	r = spawn_and_wait(workspace, command, log, &status);
	if (r < 0)
		return r;
	r = read_log(workspace, log);
	if (r < 0)
		return r;

	if (workspace->verbose)
		show_log(workspace->log);
	return check_status(workspace, name, status);
}

char *workspace_path(const struct workspace *workspace, const char *name)
{
	return xasprintf("%s/%s", workspace->path, name);
}

int workspace_deliver(const struct workspace *workspace, const char *name, struct output *output)
{
	AUTO_CLOSE int fd = openat(workspace->directory, name, O_RDONLY | O_CLOEXEC);
	int r;

	if (fd < 0)
		return fail_errno("cannot read the file %s that was to be made", name);
	r = copy_whole_file(fd, fileno(output->stream));
	if (r < 0)
		return fail(r, "cannot write %s: %s", output->path, strerror(-r));
	return output_commit(output);
}
