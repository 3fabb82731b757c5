/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/files.h"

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
			return plain_error(-EFBIG);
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

static bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool same_file_at(const char *path, const char *other)
{
	struct stat a, b;

	return stat(path, &a) == 0 && stat(other, &b) == 0 && same_inode(&a, &b);
}

bool same_open_file(int fd, int other)
{
	struct stat a, b;

	return fstat(fd, &a) == 0 && fstat(other, &b) == 0 && same_inode(&a, &b);
}

bool file_has_name(int fd, int directory, const char *name)
{
	struct stat a, b;

	return fstat(fd, &a) == 0 && fstatat(directory, name, &b, AT_SYMLINK_NOFOLLOW) == 0 &&
	       same_inode(&a, &b);
}

char *directory_name(const char *path)
{
	const char *name = base_name(path);

	return name == path ? xstrdup("./") : must(strndup(path, name - path));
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

const char *temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory && *directory ? directory : "/var/tmp";
}

bool same_contents(int one, int other)
{
	uint8_t ours[READ_SIZE], theirs[READ_SIZE];

	for (off_t offset = 0;; offset += READ_SIZE) {
		ssize_t size = pread(one, ours, READ_SIZE, offset);

		if (size < 0 || pread(other, theirs, READ_SIZE, offset) != size ||
		    memcmp(ours, theirs, size) != 0)
			return false;
		if (size == 0)
			return true;
	}
}

int copy_whole_file(int from, int to)
{
	uint8_t chunk[READ_SIZE];
	ssize_t size;

	for (off_t offset = 0; (size = pread(from, chunk, sizeof(chunk), offset)) > 0;
	     offset += size) {
		int r = write_all(to, chunk, size);

		if (r < 0)
			return r;
	}
	return size < 0 ? negative_errno() : 0;
}
