/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/files.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE (16 * KIB)
#define TEXT_LIMIT (64 * MIB)

int read_rest(int fd, struct buffer *into, size_t limit)
{
	for (;;) {
		ssize_t size = read(fd, buffer_reserve(into, READ_SIZE), READ_SIZE);

		buffer_commit(into, size > 0 ? size : 0);
		if (size < 0 && errno != EINTR)
			return negative_errno();
		if (size == 0)
			return 0;
		if (into->size > limit)
			return -EFBIG;
	}
}

char *read_text(const char *format, ...)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read_rest(fd, &text, TEXT_LIMIT) < 0)
		return NULL;
	if (text.size && text.data[text.size - 1] == '\n')
		text.data[text.size - 1] = '\0';
	return (char *)TAKE(text.data);
}

long read_integer(const char *path, long fallback)
{
	AUTO_FREE char *text = read_text("%s", path);

	return text && *text ? strtol(text, NULL, 10) : fallback;
}

char *read_link(const char *format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	va_list arguments;
	ssize_t size;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	size = readlink(path, target, sizeof(target));
	return size < 0 ? NULL : must(strndup(target, size));
}

bool same_file_at(const char *path, const char *other)
{
	struct stat a, b;

	return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

void make_parents(const char *path)
{
	for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *parent = must(strndup(path, slash - path));

		if (slash[strspn(slash, "/")] && mkdir(parent, 0755) == 0)
			chmod(parent, 0755);
	}
}

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return negative_errno();
		if (written > 0)
			done += written;
	}
	return 0;
}

/* A file system without owners refuses this, and the result is still worth having. */
static bool give_to_sudo_user(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");

	return geteuid() == 0 && uid &&
	       fchown(fd, strtoul(uid, NULL, 10), gid ? strtoul(gid, NULL, 10) : (gid_t)-1) == 0;
}

/* A command writes one result. */
static char unfinished[PATH_MAX];

static void remove_unfinished(int number)
{
	unlink(unfinished);
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_if_killed(const char *path)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };

	fill_text(unfinished, sizeof(unfinished), path);
	for (size_t i = 0; i < LENGTH(signals); i++)
		if (!signal_is_ignored(signals[i]))
			signal(signals[i], remove_unfinished);
}

static int open_temporary(struct output *output, unsigned int mode)
{
	AUTO_FREE char *name = format_text("%s.XXXXXX", output->path);
	mode_t mask = umask(0);
	int fd;

	umask(mask);
	fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0)
		return fail_errno("cannot create %s", output->path);

	remove_if_killed(name);
	output->temporary = TAKE(name);
	output->stream = must(fdopen(fd, "w"));
	fchmod(fd, mode & ~mask);
	give_to_sudo_user(fd);
	return 0;
}

/* Standard output and its kin are links into /proc, which a rename would replace. */
static bool is_stream(const char *path)
{
	struct stat status;

	return after_prefix(path, "/dev/std") || after_prefix(path, "/dev/fd/") ||
	       after_prefix(path, "/proc/") ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

int output_open(struct output *output, const char *path, unsigned int mode)
{
	if (!path || same_text(path, "-")) {
		*output = (struct output){ .stream = stdout, .path = copy_text("standard output") };
		return 0;
	}

	*output = (struct output){ .path = copy_text(path) };
	if (!is_stream(path))
		return open_temporary(output, mode);

	output->stream = fopen(path, "we");
	return output->stream ? 0 : fail_errno("cannot write %s", path);
}

int output_commit(struct output *output)
{
	if (fflush(output->stream) != 0 || ferror(output->stream))
		return fail_errno("cannot write %s", output->path);
	if (!output->temporary)
		return 0;

	if (fsync(fileno(output->stream)) < 0 || rename(output->temporary, output->path) < 0)
		return fail_errno("cannot write %s", output->path);
	free_pointer(&output->temporary);
	return 0;
}

void output_discard(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){ 0 };
}
