/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/source_files.h"

#include "lib/base/dict.h"
#include "lib/base/files.h"
#include "lib/base/text.h"

#define MAX_FILE_SIZE (16 * MIB)
#define MAX_TOTAL_SIZE (256 * MIB)
#define LONGEST_LINE 300
#define TAB_WIDTH 4

const struct option_spec source_file_options[] = {
	{ "source-dir", "DIR", "look here first for source files", OPTION_TEXT,
	  .offset = offsetof(struct source_file_settings, directory) },
	{ "no-source", NULL, "show no source text", OPTION_FLAG,
	  .offset = offsetof(struct source_file_settings, none) },
	{ 0 },
};

struct known_file {
	struct digest key; /* a digest of the path, and of its binary's owner and date */
	struct source_file *file;
};

struct source_cache {
	const struct source_file_settings *settings;
	struct dict files;
	uint64_t total_size;
};

int source_cache_new(const struct source_file_settings *settings, struct source_cache **result)
{
	AUTO_CLOSE int fd = -1;

	if (*settings->directory) {
		fd = open(settings->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0)
			return fail_errno("cannot search %s for sources", settings->directory);
	}
	*result = NEW(struct source_cache);
	**result = (struct source_cache){ settings, DICT_OF(struct known_file) };
	return 0;
}

void source_cache_free(struct source_cache *cache)
{
	if (!cache)
		return;

	FOR_EACH(struct known_file, known, &cache->files) {
		free((char *)known->file->path);
		free(known->file->text);
		free(known->file->starts);
		free(known->file);
	}
	dict_clear(&cache->files);
	free(cache);
}

/* Tries ever shorter tails of the path below the directory, and then the path itself. */
static char *find_file(const char *directory, const char *path, struct stat *status)
{
	for (const char *rest = path; *directory && *rest; rest = strchrnul(rest + 1, '/')) {
		AUTO_FREE char *candidate = xasprintf("%s/%s", directory, rest);

		if (stat(candidate, status) == 0)
			return TAKE(candidate);
	}
	return stat(path, status) == 0 ? xstrdup(path) : NULL;
}

/* Returns why a source file must not be read, or NULL. A user's binary could name /etc/shadow. */
static const char *check_file(const struct source_cache *cache, const struct stat *file,
			      const struct stat *binary)
{
	bool trusted = binary->st_uid == 0 || binary->st_uid == geteuid();

	if (!S_ISREG(file->st_mode))
		return "is not a regular file";
	if ((uint64_t)file->st_size > MAX_FILE_SIZE)
		return "is over 16 MiB";
	if (cache->total_size + file->st_size > MAX_TOTAL_SIZE)
		return "would make over 256 MiB of source";
	if (!trusted && !(file->st_mode & S_IROTH) && file->st_uid != binary->st_uid)
		return "is private to another user than the binary's owner";
	return NULL;
}

static void split_lines(struct source_file *file, size_t size)
{
	for (size_t start = 0; start < size;) {
		char *end = strchrnul(file->text + start, '\n');

		*APPEND(file->starts, file->line_count) = start;
		*end = '\0';
		start = end - file->text + 1;
	}
}

/* The file is checked before it is opened, as opening a device has side effects, and after. */
static const char *read_file(struct source_cache *cache, struct source_file *file,
			     const struct stat *binary)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat status;
	AUTO_FREE char *path = find_file(cache->settings->directory, file->path, &status);
	const char *problem = path ? check_file(cache, &status, binary)
				   : "was not found; --source-dir says where to look";

	if (problem)
		return problem;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) < 0)
		return "cannot be opened";
	problem = check_file(cache, &status, binary);
	if (problem)
		return problem;

	/* Files in /proc look regular and empty, and reading some of them consumes data. */
	if (!status.st_size || read_rest(fd, &text, status.st_size + 1) < 0 || !text.size)
		return "is empty, or cannot be read";
	if (memchr(text.data, '\0', text.size))
		return "is not text";

	cache->total_size += text.size;
	file->newer = status.st_mtime > binary->st_mtime;
	file->text = (char *)TAKE(text.data);
	split_lines(file, text.size);
	return NULL;
}

const struct source_file *source_cache_read(struct source_cache *cache, const char *path,
					    const struct elf_file *debug)
{
	struct stat binary = { .st_uid = -1 };
	struct known_file *known;
	struct digest key;

	if (debug)
		fstat(debug->fd, &binary);
	key = (struct digest){ binary.st_uid, binary.st_mtime };
	digest_text(&key, path);
	known = dict_put(&cache->files, &key);
	if (known->file)
		return known->file;

	known->file = NEW(struct source_file);
	known->file->path = xstrdup(path);
	if (!cache->settings->none)
		known->file->problem = read_file(cache, known->file, &binary);
	return known->file;
}

char *source_file_line(const struct source_file *file, uint32_t number)
{
	char line[LONGEST_LINE + TAB_WIDTH + sizeof("..")];
	const char *next;
	size_t length = 0;

	if (number == 0 || number > file->line_count)
		return NULL;

	for (next = file->text + file->starts[number - 1]; *next && length < LONGEST_LINE; next++) {
		if (*next == '\t')
			length += sprintf(line + length, "%*s",
					  (int)(TAB_WIDTH - length % TAB_WIDTH), "");
		else if (*next != '\f' && (*next != '\r' || next[1]))
			line[length++] = *next;
	}
	fill_text(line + length, sizeof(".."), *next ? ".." : "");
	return text_printable(line);
}
