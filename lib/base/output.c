/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/output.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#define PRIVATE_MODE 0600
#define MAX_LINKS 40 /* the most symbolic links to follow, as in the kernel */

/* Gives the file to the user who ran sudo. Some file systems refuse, which callers tolerate. */
static bool give_to_sudo_user(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");

	return geteuid() == 0 && uid &&
	       fchown(fd, strtoul(uid, NULL, 10), gid ? strtoul(gid, NULL, 10) : (gid_t)-1) == 0;
}

static int create(int directory, const char *name, int flags)
{
	int fd = openat(directory, name, flags | O_RDWR | O_CLOEXEC, PRIVATE_MODE);

	if (fd >= 0)
		give_to_sudo_user(fd);
	return fd;
}

int output_create_at(int directory, const char *name)
{
	return create(directory, name, O_CREAT | O_EXCL);
}

/* A short-lived file name. Signals are blocked while it exists, so only SIGKILL can leave it. */
struct temporary_name {
	char text[32];
	int directory;
	sigset_t mask;
};

#define AUTO_TEMPORARY_NAME __attribute__((cleanup(temporary_name_remove)))

static struct temporary_name temporary_name_in(int directory)
{
	struct temporary_name name = { .directory = directory };
	sigset_t all;

	snprintf(name.text, sizeof(name.text), ".brprof-%016" PRIx64, draw_below(UINT64_MAX));
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &name.mask);
	return name;
}

static void temporary_name_remove(struct temporary_name *name)
{
	unlinkat(name->directory, name->text, 0);
	pthread_sigmask(SIG_SETMASK, &name->mask, NULL);
}

/* Creates a file and unlinks it, where there is no O_TMPFILE: on NFS, FAT and most of FUSE. */
static int create_unlinked(int directory)
{
	AUTO_TEMPORARY_NAME struct temporary_name name = temporary_name_in(directory);
	int fd = output_create_at(directory, name.text);

	return fd < 0 ? negative_errno() : fd;
}

static int create_unnamed(int directory)
{
	int fd = create(directory, ".", O_TMPFILE);

	if (fd >= 0)
		return fd;
	return errno == EOPNOTSUPP ? create_unlinked(directory) : negative_errno();
}

int output_open_in(struct output *output, int directory, const char *path)
{
	int fd;

	*output = (struct output){ .path = xstrdup(path), .is_file = true };
	output->directory = fcntl(directory, F_DUPFD_CLOEXEC, 0);
	if (output->directory < 0)
		return fail_errno("cannot create %s", path);

	fd = create_unnamed(directory);
	if (fd < 0)
		return fail(fd, "cannot create %s: %s", path, strerror(-fd));
	output->stream = must(fdopen(fd, "w"));
	return 0;
}

static int open_file(struct output *output, const char *path)
{
	AUTO_FREE char *parent = directory_name(path);
	AUTO_CLOSE int directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return fail_errno("cannot create %s", path);
	if (!*path)
		return fail(-EINVAL, "the output's name is empty");
	return output_open_in(output, directory, path);
}

/* The kinds of symbolic link that were met on the way from a path to its file. */
struct links {
	bool to_descriptor; /* a link in /proc, as for /dev/stdout and /dev/fd/3 */
	bool foreign;       /* a link that another user made */
};

static struct links follow_links(const char *path)
{
	AUTO_FREE char *current = xstrdup(path);
	struct links links = { 0 };
	struct stat status;

	for (int i = 0; i < MAX_LINKS && lstat(current, &status) == 0 && S_ISLNK(status.st_mode);
	     i++) {
		AUTO_FREE char *parent = directory_name(current);
		AUTO_FREE char *target = read_link("%s", current);
		struct statfs system;

		links.foreign |= status.st_uid != 0 && status.st_uid != geteuid();
		links.to_descriptor =
			statfs(parent, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
		if (links.to_descriptor || !target)
			break;
		free(current);
		current = xasprintf("%s%s", *target == '/' ? "" : parent, target);
	}
	return links;
}

static int open_stream(struct output *output, const char *path, const struct stat *status)
{
	if (S_ISBLK(status->st_mode))
		return fail(-EEXIST, "will not write to %s: it is a disk", path);

	*output = (struct output){ .path = xstrdup(path) };
	if (same_file_at(path, "/proc/self/fd/1")) {
		output->stream = stdout;
		return 0;
	}
	if (S_ISREG(status->st_mode) && status->st_size && !same_file_at(path, "/proc/self/fd/2"))
		return fail(-EEXIST, "will not write to %s: it leads to a file that is not empty",
			    path);

	output->stream = fopen(path, "ae");
	return output->stream ? 0 : fail_errno("cannot write %s", path);
}

int output_open(struct output *output, const char *path)
{
	struct links links;
	struct stat status;

	if (streq(path, "-")) {
		*output = (struct output){ .stream = stdout, .path = xstrdup("standard output") };
		return 0;
	}

	links = follow_links(path);
	if (stat(path, &status) < 0) {
		if (errno != ENOENT || startswith(path, "/dev/std"))
			return fail_errno("cannot create %s", path);
		return open_file(output, path);
	}
	if (S_ISREG(status.st_mode) && !links.to_descriptor)
		return open_file(output, path);
	if (links.foreign)
		return fail(-EPERM, "will not write to %s: it is another user's symbolic link",
			    path);
	return open_stream(output, path, &status);
}

int output_open_previous(const struct output *output)
{
	const char *name = base_name(output->path);
	struct stat status;
	int fd;

	if (!output->is_file)
		return -ENOENT;
	if (fstatat(output->directory, name, &status, 0) < 0)
		return errno == ENOENT ? -ENOENT : fail_errno("cannot replace %s", output->path);
	if (!S_ISREG(status.st_mode))
		return fail(-EEXIST, "will not replace %s: it is not a regular file", output->path);
	if (!status.st_size)
		return -ENOENT;

	fd = openat(output->directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? fail_errno("will not replace %s, as it cannot be read", output->path) : fd;
}

int output_flush(struct output *output)
{
	if (fflush(output->stream) != 0 || ferror(output->stream) ||
	    (output->is_file && fsync(fileno(output->stream)) < 0))
		return fail_errno("cannot write %s", output->path);
	return 0;
}

static bool link_as(const struct output *output, const char *name)
{
	char source[32];

	snprintf(source, sizeof(source), "/proc/self/fd/%d", fileno(output->stream));
	return linkat(AT_FDCWD, source, output->directory, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Names the output by copying it, for a file made without O_TMPFILE, which cannot be linked. */
static int copy_as(struct output *output, const char *name)
{
	AUTO_CLOSE int copy = output_create_at(output->directory, name);
	int fd = fileno(output->stream), r;

	if (copy < 0)
		return negative_errno();
	r = copy_whole_file(fd, copy);
	if (r < 0)
		return r;
	return fsync(copy) < 0 || dup3(copy, fd, O_CLOEXEC) < 0 ? negative_errno() : 0;
}

/* Replaces an existing file by way of a temporary name, since link() cannot replace one. */
static int replace_previous(struct output *output)
{
	AUTO_TEMPORARY_NAME struct temporary_name name = temporary_name_in(output->directory);
	int r = link_as(output, name.text) ? 0 : copy_as(output, name.text);

	if (r < 0)
		return fail(r, "cannot write %s: %s", output->path, strerror(-r));
	if (renameat(output->directory, name.text, output->directory, base_name(output->path)) < 0)
		return fail_errno("cannot write %s", output->path);
	return 0;
}

int output_commit(struct output *output)
{
	int r = output_flush(output);

	if (r < 0)
		return r;
	if (!output->is_file || link_as(output, base_name(output->path)))
		return 0;
	return replace_previous(output);
}

void output_discard(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->is_file)
		close_descriptor(&output->directory);
	free(output->path);
	*output = (struct output){ 0 };
}
