/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/compiler.h"

#include "lib/dwarf/units.h"

#define CLANG_WITH_PROFI 15

/*
 * Without the first flag, gcc 16 takes functions without counts for cold, though sampling misses
 * much. Cross-jumping makes paths jump to one copy of their common end, however hot they are, and
 * so can leave an interpreter with a single computed goto.
 */
#define GCC_16_FLAGS " -fprofile-partial-training -fno-crossjumping"

const char *const compiler_names[] = {
	[COMPILER_UNKNOWN] = "an unknown compiler",
	[COMPILER_GCC] = "gcc",
	[COMPILER_CLANG] = "clang",
	[COMPILER_RUSTC] = "rustc",
	[COMPILER_GO] = "go",
};

struct branch_count {
	uint64_t key; /* the branch's address */
	uint64_t count;
};

struct compiler_count {
	struct compiler key;
	uint64_t branches;
};

static uint32_t number_after(const char *text, char separator)
{
	const char *before = strchr(text, separator);

	return before ? strtoul(before + 1, NULL, 10) : 0;
}

/* Reads a DWARF producer such as "GNU C17 12.2.0 -O2", or a comment: "GCC: (Debian) 12.2.0". */
static struct compiler parse_compiler(const char *text)
{
	const char *rest;

	if (startswith(text, "Go cmd/compile"))
		return (struct compiler){ COMPILER_GO };
	if ((rest = startswith(text, "GNU ")) && !startswith(rest, "AS "))
		return (struct compiler){ COMPILER_GCC, number_after(rest, ' ') };
	if ((rest = startswith(text, "GCC: ")))
		return (struct compiler){ COMPILER_GCC, number_after(rest, ')') };
	if (strstr(text, "rustc version "))
		return (struct compiler){ COMPILER_RUSTC };
	if ((rest = strstr(text, "clang version ")))
		return (struct compiler){ COMPILER_CLANG,
					  number_after(strchr(rest, ' ') + 1, ' ') };
	return (struct compiler){ COMPILER_UNKNOWN };
}

static struct compiler compiler_by_comments(const struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Data *data =
		file ? elf_getdata(elf_file_section(file, ".comment", &header), NULL) : NULL;
	struct cursor comments = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	struct compiler best = { 0 };

	while (comments.left && !comments.overrun) {
		struct compiler next = parse_compiler(take_text(&comments));

		if (next.kind > best.kind ||
		    (next.kind == best.kind && next.version > best.version))
			best = next;
	}
	return best;
}

static struct dict count_branches(const struct runs *runs)
{
	struct dict branches = DICT_OF(struct branch_count);

	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		FOR_EACH(const struct step, step, &run->process->steps)
			if (run->addresses[step->key.from] != ELSEWHERE)
				((struct branch_count *)dict_put(&branches,
								 &run->addresses[step->key.from]))
					->count += step->count;
	dict_sort(&branches, address_order);
	return branches;
}

static struct compiler compiler_by_dwarf(const struct binary_files *files, const struct runs *runs)
{
	const struct elf_file *supplement = files->parts.supplement;
	CLEANUP(units_free)
	struct units *units = units_open(files->debug->elf, supplement ? supplement->elf : NULL,
					 &files->parts.split);
	AUTO_DICT struct dict branches = count_branches(runs);
	AUTO_DICT struct dict compilers = DICT_OF(struct compiler_count);
	struct compiler_count best = { 0 };

	FOR_EACH(const struct branch_count, branch, &branches) {
		const struct extent *unit =
			units ? extents_next(&units->extents, branch->key, NULL) : NULL;
		struct compiler_count *sum;
		struct compiler compiler;

		if (!unit)
			continue;
		compiler = parse_compiler(units_producer(units, unit->owner) ?: "");
		sum = dict_put(&compilers, &compiler);
		sum->branches += branch->count;
		if (sum->branches > best.branches)
			best = *sum;
	}
	return best.key;
}

struct compiler compiler_of(const struct subject *subject, const struct runs *runs)
{
	const struct elf_file *debug = subject->files.debug;
	struct compiler compiler = { 0 };

	if (debug && debug->has_dwarf)
		compiler = compiler_by_dwarf(&subject->files, runs);
	if (!compiler.kind && subject_has_section(subject, ".go.buildinfo"))
		compiler.kind = COMPILER_GO;
	if (!compiler.kind)
		compiler = compiler_by_comments(subject->files.code);
	return compiler.kind ? compiler : compiler_by_comments(debug);
}

/*
 * Counts by line contradict one another, and profi makes a consistent flow of them. clang turns it
 * on by itself for pseudo-probes.
 */
static const char *clang_counting_flag(struct compiler clang, const struct subject *subject)
{
	if (subject_has_section(subject, ".pseudo_probe"))
		return " -fpseudo-probe-for-profiling";
	return clang.version >= CLANG_WITH_PROFI ? " -fsample-profile-use-profi" : "";
}

/* The next build keeps its debug information, so that it can be profiled in turn. */
char *compiler_flags(struct compiler compiler, const struct subject *subject, const char *profile)
{
	switch (compiler.kind) {
	case COMPILER_GCC:
		return xasprintf("-g%s -fauto-profile=%s",
				 compiler.version >= GCC_REWRITTEN ? GCC_16_FLAGS : "", profile);
	case COMPILER_RUSTC:
		return xasprintf("-Cdebuginfo=1 -Zdebug-info-for-profiling -Zprofile-sample-use=%s",
				 profile);
	case COMPILER_GO:
		return xasprintf("-pgo=%s", profile);
	default:
		return xasprintf("-g -fdebug-info-for-profiling%s -fprofile-sample-use=%s",
				 clang_counting_flag(compiler, subject), profile);
	}
}
