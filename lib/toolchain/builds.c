/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/toolchain/builds.h"

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/toolchain/toolchain.h"

/* Gives the path, to free, of a binary's file, and of an unstripped one if there is a choice. */
static char *path_of(const struct binary *identity, const char *symbols)
{
	CLEANUP(finder_free) struct finder *finder = NULL;
	struct binary binary = { .path = xstrdup(identity->path),
				 .fingerprint = identity->fingerprint };
	AUTO_BINARY_FILES struct binary_files files = { 0 };
	const struct elf_file *best;

	fill_text(binary.build_id, sizeof(binary.build_id), identity->build_id);
	if (finder_new(symbols, &finder) == 0)
		files = finder_find(finder, &binary, false);
	binary_clear(&binary);

	best = files.debug && files.debug->has_code ? files.debug : files.code;
	return best ? read_link("/proc/self/fd/%d", best->fd) : NULL;
}

static bool try_input(struct subject *input, const struct subject *output, const char *path,
		      const char *symbols)
{
	if (path && subject_open(input, path, symbols, false) == 0 &&
	    !input->files.code->rewritten &&
	    resemblance_of(input, &output->binary) == BINARY_BOLTED)
		return true;
	subject_close(input);
	return false;
}

/* BOLT flips the last bit of the build id. */
static char *path_by_build_id(const struct subject *output, const char *symbols)
{
	struct binary identity = { .path = (char *)"" };
	uint8_t id[BUILD_ID_MAX_SIZE];
	int size = hex_decode(output->binary.build_id, id, sizeof(id));

	if (size <= 0)
		return NULL;
	id[size - 1] ^= 1;
	hex_encode(id, size, identity.build_id);
	return path_of(&identity, symbols);
}

/* Tries some words of BOLT's command line as a name beside the output, and as a path. */
static bool try_words(struct subject *input, const struct subject *output, const char *start,
		      const char *end, const char *symbols)
{
	AUTO_FREE char *words = must(strndup(start, end - start));
	AUTO_FREE char *directory = directory_name(output->binary.path);
	const char *copied = startswith(words, COPY_PREFIX);
	AUTO_FREE char *beside = xasprintf("%s%s", directory, copied ?: base_name(words));

	return try_input(input, output, beside, symbols) ||
	       try_input(input, output, copied ?: words, symbols);
}

/* BOLT notes its command line without quotes, so a name with spaces ends only at " -o ". */
int open_bolt_input(struct subject *input, const struct subject *output, const char *symbols)
{
	AUTO_FREE char *command = subject_bolt_command(output), *found = NULL;

	for (const char *word = command; word && *word;) {
		const char *end = strchrnul(word, ' '), *option = strstr(word, " -o ");

		if (try_words(input, output, word, end, symbols) ||
		    (option && option != end && try_words(input, output, word, option, symbols)))
			return 0;
		word = *end ? end + 1 : end;
	}

	found = path_by_build_id(output, symbols);
	if (try_input(input, output, found, symbols))
		return 0;
	return fail(-ENOENT,
		    "%s is BOLT's output, and the binary that it was made from was not found; give "
		    "that as BINARY, and this one with --ran",
		    output->path);
}

static bool try_output(struct subject *output, const struct binary *ran, const char *path,
		       const char *symbols, bool wants_dwarf)
{
	if (path && subject_open(output, path, symbols, wants_dwarf) == 0 &&
	    resemblance_of(output, ran) == BINARY_SAME && output->files.code->has_symtab)
		return true;
	subject_close(output);
	return false;
}

bool open_bolt_output(struct subject *output, const struct subject *input,
		      const struct profiles *profiles, const char *likely, const char *symbols,
		      bool wants_dwarf)
{
	for (size_t i = profiles->count; i-- > 0 && !input->files.code->rewritten;) {
		FOR_EACH(const struct binary, ran, &profiles->items[i]->binaries) {
			AUTO_FREE char *found = NULL;

			if (resemblance_of(input, ran) != BINARY_BOLTED)
				continue;
			if (try_output(output, ran, likely, symbols, wants_dwarf))
				return true;
			found = path_of(ran, symbols);
			if (try_output(output, ran, found, symbols, wants_dwarf))
				return true;
		}
	}
	return false;
}
