/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/binary_files.h"

#include <elfutils/debuginfod.h>
#include <fts.h>

#include "lib/base/files.h"
#include "lib/base/lazy_library.h"
#include "lib/base/text.h"
#include "lib/symbols/archive.h"
#include "lib/symbols/go_table.h"

/* clang-format off */
#define DEBUGINFOD_FUNCTIONS(X) \
	X(debuginfod_, begin) X(debuginfod_, end) X(debuginfod_, find_debuginfo) \
	X(debuginfod_, find_executable)
/* clang-format on */
static LAZY_LIBRARY(libdebuginfod, DEBUGINFOD_FUNCTIONS);

struct listed_file {
	char *path;
	char build_id[BUILD_ID_TEXT_SIZE];
	char supplement_id[BUILD_ID_TEXT_SIZE];
	bool has_split_units;
};

struct finder {
	struct listed_file *listed;
	size_t count;
	debuginfod_client *client;
};

struct search {
	struct binary *binary;
	bool wants_dwarf;
	struct binary_files files;
};

/* Frees the file and closes its descriptor, which elf_file_free leaves open. */
static void close_file(struct elf_file *file)
{
	int fd = file ? file->fd : -1;

	elf_file_free(file);
	close_descriptor(&fd);
}
DEFINE_CLEANUP(struct elf_file *, close_file);

void binary_files_close(struct binary_files *files)
{
	if (files->debug != files->code)
		close_file(files->debug);
	close_file(files->code);
	close_file(files->parts.supplement);
	split_places_clear(&files->parts.split);
	*files = (struct binary_files){ 0 };
}

static struct elf_file *adopt(int fd)
{
	struct elf_file *file = NULL;

	if (fd >= 0 && elf_file_open(fd, &file) < 0)
		close(fd);
	return file;
}

/* Opens regular files only: a profile can name any path, and opening a device has side effects. */
static int open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static struct elf_file *open_member(const char *path, const char *separator)
{
	AUTO_FREE char *archive = must(strndup(path, separator - path));
	AUTO_CLOSE int fd = open_regular(archive);
	AUTO_MEMBERS struct members members = archive_members(fd);
	struct elf_file *file = NULL;

	for (size_t i = 0; i < members.count && !file; i++)
		if (streq(members.items[i].name, separator + strlen(MEMBER_SEPARATOR)))
			elf_file_open_within(fd, members.items[i].offset, members.items[i].size,
					     &file);
	if (file)
		take_fd(&fd);
	return file;
}

/* The path may be NULL, or lead to a member of an archive. */
static struct elf_file *open_file(const char *path)
{
	struct elf_file *file = path ? adopt(open_regular(path)) : NULL;

	for (const char *next = path; next && !file && (next = strstr(next, MEMBER_SEPARATOR));
	     next++)
		file = open_member(path, next);
	return file;
}

static void list_elf_file(struct finder *finder, const char *path)
{
	CLEANUP(close_file) struct elf_file *file = open_file(path);
	struct listed_file *listed;

	if (!file)
		return;
	listed = APPEND(finder->listed, finder->count);
	listed->path = xstrdup(path);
	fill_text(listed->build_id, sizeof(listed->build_id), file->build_id);
	supplement_id_of(file, listed->supplement_id);
	listed->has_split_units = file->has_split_units;
}

static void list_file(struct finder *finder, const char *path)
{
	AUTO_CLOSE int fd = open_regular(path);
	AUTO_MEMBERS struct members members = archive_members(fd);

	list_elf_file(finder, path);
	for (size_t i = 0; i < members.count; i++) {
		AUTO_FREE char *inner =
			xasprintf("%s" MEMBER_SEPARATOR "%s", path, members.items[i].name);

		list_elf_file(finder, inner);
	}
}

static int list_directory(struct finder *finder, const char *directory)
{
	char *roots[] = { (char *)directory, NULL };
	FTS *tree = access(directory, R_OK) == 0
			    ? fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL)
			    : NULL;

	if (!tree)
		return fail_errno("cannot search %s for symbols", directory);
	for (FTSENT *entry; (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			list_file(finder, entry->fts_path);
	fts_close(tree);
	return 0;
}

bool finder_has_servers(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")];
}

int finder_new(const char *directory, struct finder **result)
{
	CLEANUP(finder_free) struct finder *finder = NEW(struct finder);
	int r = *directory ? list_directory(finder, directory) : 0;

	if (r < 0)
		return r;
	if (finder_has_servers()) {
		r = LAZY_LOAD(libdebuginfod);
		if (r < 0)
			return r;
		finder->client = libdebuginfod.begin();
	}
	*result = TAKE(finder);
	return 0;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;

	for (size_t i = 0; i < finder->count; i++)
		free(finder->listed[i].path);
	free(finder->listed);
	if (finder->client)
		libdebuginfod.end(finder->client);
	free(finder);
}

static bool has_build_id(const struct binary *binary, const char *build_id)
{
	return *binary->build_id ? build_id_completes(build_id, binary->build_id) : !*build_id;
}

static bool is_the_code(const struct binary *binary, const struct elf_file *file)
{
	if (!file->has_code || !has_build_id(binary, file->build_id))
		return false;
	if (binary->fingerprint)
		return elf_file_fingerprint(file) == binary->fingerprint;
	return *binary->build_id && !file->rewritten;
}

static bool has_its_layout(const struct binary *binary, const struct elf_file *file)
{
	for (size_t i = 0; i < binary->segment_count && i < file->segment_count; i++) {
		uint64_t offset;

		if (!binary_offset_of(binary, file->segments[i].address, &offset) ||
		    binary->segments[i].size != file->segments[i].size)
			return false;
	}
	return binary->segment_count == file->segment_count;
}

static bool is_its_debug_file(const struct search *search, const struct elf_file *file)
{
	const struct binary *binary = search->binary;

	if (search->files.code)
		return debug_file_matches(file, search->files.code);
	return !file->has_code && !file->rewritten && *binary->build_id &&
	       has_build_id(binary, file->build_id) && has_its_layout(binary, file);
}

static bool is_rich_enough(const struct search *search, const struct elf_file *file)
{
	return file && (search->wants_dwarf ? file->has_dwarf : file->has_symtab);
}

static bool needs_debug_file(const struct search *search)
{
	return !is_rich_enough(search, search->files.debug);
}

/* Takes over the file, and keeps it if it is the binary's code. */
static void offer_code(struct search *search, struct elf_file *file)
{
	if (!file || !is_the_code(search->binary, file)) {
		close_file(file);
		return;
	}

	search->files.code = file;
	if (needs_debug_file(search) && is_rich_enough(search, file)) {
		close_file(search->files.debug);
		search->files.debug = file;
	}
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		binary_add_segment(
			search->binary,
			&(struct segment){ segment->offset, segment->address, segment->size });
	}
}

/* Takes over the file. One with only symbols is kept until one with DWARF turns up. */
static void offer_debug(struct search *search, struct elf_file *file)
{
	if (file && (is_rich_enough(search, file) || (file->has_symtab && !search->files.debug)) &&
	    is_its_debug_file(search, file)) {
		close_file(search->files.debug);
		search->files.debug = file;
	} else {
		close_file(file);
	}
}

static void search_disk(const struct finder *finder, struct search *search)
{
	const struct binary *binary = search->binary;
	const struct elf_file *code;

	if (*binary->path == '/')
		offer_code(search, open_file(binary->path));
	for (size_t i = 0; i < finder->count && !search->files.code; i++)
		if (has_build_id(binary, finder->listed[i].build_id))
			offer_code(search, open_file(finder->listed[i].path));
	for (size_t i = 0; i < finder->count && needs_debug_file(search); i++)
		if (has_build_id(binary, finder->listed[i].build_id))
			offer_debug(search, open_file(finder->listed[i].path));

	code = search->files.code;
	for (int i = 0; i < DEBUG_PLACES && needs_debug_file(search); i++) {
		AUTO_FREE char *path = debug_file_path(i, binary->path, binary->build_id,
						       code ? code->debuglink : NULL);

		offer_debug(search, open_file(path));
	}
}

/* Asks debuginfod. The executable is fetched only if the binary's segments are unknown. */
static void ask_servers(debuginfod_client *client, struct search *search)
{
	uint8_t id[BUILD_ID_MAX_SIZE];
	int size = hex_decode(search->binary->build_id, id, sizeof(id));

	if (size <= 0)
		return;
	if (!search->binary->segment_count)
		offer_code(search, adopt(libdebuginfod.find_executable(client, id, size, NULL)));
	if (search->binary->segment_count && needs_debug_file(search))
		offer_debug(search, adopt(libdebuginfod.find_debuginfo(client, id, size, NULL)));
}

/* Takes over the file. A stale one at the link's path would give wrong names. */
static struct elf_file *keep_if_linked(struct elf_file *file, const struct supplement_link *link)
{
	char id[BUILD_ID_TEXT_SIZE] = "";

	if (file)
		supplement_id_of(file, id);
	if (streq(id, link->id))
		return file;
	close_file(file);
	return NULL;
}

static struct elf_file *find_supplement(const struct finder *finder, const struct elf_file *debug,
					const char *directory)
{
	struct supplement_link link = supplement_link_of(debug);
	struct elf_file *found = NULL;
	uint8_t id[BUILD_ID_MAX_SIZE];
	char *paths[3];

	if (!link.path)
		return NULL;

	paths[0] = xasprintf("%s%s", *link.path == '/' ? "" : directory, link.path);
	paths[1] = xasprintf("%s%s", directory, base_name(link.path));
	paths[2] = debug_file_path(0, "", link.id, NULL);
	for (size_t i = 0; i < LENGTH(paths); i++) {
		found = found ?: keep_if_linked(open_file(paths[i]), &link);
		free(paths[i]);
	}

	for (size_t i = 0; i < finder->count && !found; i++)
		if (streq(finder->listed[i].supplement_id, link.id))
			found = keep_if_linked(open_file(finder->listed[i].path), &link);
	if (found || !finder->client)
		return found;
	return keep_if_linked(
		adopt(libdebuginfod.find_debuginfo(finder->client, id,
						   hex_decode(link.id, id, sizeof(id)), NULL)),
		&link);
}

/* Takes over the text, and adds it unless the list has it. */
static void add_once(char ***list, size_t *count, char *text)
{
	for (size_t i = 0; i < *count; i++) {
		if (streq((*list)[i], text)) {
			free(text);
			return;
		}
	}
	*APPEND(*list, *count) = text;
}

/* A package is named after its binary, which may have been stripped from a file NAME.debug. */
static void look_beside(struct split_places *places, const char *path)
{
	const char *ending = strrchr(path, '.');
	int stem = (int)(streq(ending, ".debug") ? (size_t)(ending - path) : strlen(path));

	add_once(&places->directories, &places->directory_count, directory_name(path));
	add_once(&places->files, &places->file_count, xasprintf("%s.dwp", path));
	add_once(&places->files, &places->file_count, xasprintf("%.*s.dwp", stem, path));
}

static void find_parts(const struct finder *finder, struct search *search)
{
	struct binary_files *files = &search->files;
	struct split_places *places = &files->parts.split;
	AUTO_FREE char *debug_path = read_link("/proc/self/fd/%d", files->debug->fd);
	AUTO_FREE char *directory = directory_name(debug_path ?: "");

	files->parts.supplement = find_supplement(finder, files->debug, directory);
	look_beside(places, search->binary->path);
	if (debug_path)
		look_beside(places, debug_path);
	for (size_t i = 0; i < finder->count; i++)
		if (finder->listed[i].has_split_units)
			*APPEND(places->files, places->file_count) =
				xstrdup(finder->listed[i].path);
}

struct binary_files finder_find(struct finder *finder, struct binary *binary, bool wants_dwarf)
{
	struct search search = { .binary = binary, .wants_dwarf = wants_dwarf };

	if (!binary->fingerprint && !*binary->build_id)
		return search.files;

	search_disk(finder, &search);
	if (finder->client && needs_debug_file(&search))
		ask_servers(finder->client, &search);
	if (wants_dwarf && !needs_debug_file(&search))
		find_parts(finder, &search);

	/* A Go program has lines without DWARF. */
	if (wants_dwarf && needs_debug_file(&search) && search.files.code &&
	    go_built(search.files.code)) {
		close_file(search.files.debug);
		search.files.debug = search.files.code;
	}
	return search.files;
}
