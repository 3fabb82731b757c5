/* SPDX-License-Identifier: BSD-2-Clause */
/* The input of llvm-profgen --unsymbolized-profile --use-offset=0. */
#include "lib/base/log.h"
#include "lib/optimize/density.h"

/* llvm-profgen counts a function's entries from elsewhere only if they come from this address. */
#define LLVM_ELSEWHERE 1

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	const struct weighted_edges *weighted = input->weighted;
	size_t inward = 0;

	fprintf(out, "%u\n", weighted->ranges.count);
	FOR_EACH(const struct weighted_count, range, &weighted->ranges)
		fprintf(out, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n", range->key.first,
			range->key.second, round_count(range->count));

	FOR_EACH(const struct weighted_count, edge, &weighted->edges)
		inward += edge->key.second != ELSEWHERE;
	fprintf(out, "%zu\n", inward);
	FOR_EACH(const struct weighted_count, edge, &weighted->edges)
		if (edge->key.second != ELSEWHERE)
			fprintf(out, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
				edge->key.first ?: LLVM_ELSEWHERE, edge->key.second,
				round_count(edge->count));
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	bool is_llvm =
		input->compiler.kind == COMPILER_CLANG || input->compiler.kind == COMPILER_RUSTC;
	struct compiler compiler = is_llvm ? input->compiler : (struct compiler){ COMPILER_CLANG };
	AUTO_FREE char *profile = xasprintf("%s.prof", files->output);
	AUTO_FREE char *flags = compiler_flags(compiler, input->subject, profile);
	bool stripped = !input->subject->files.code->has_symtab;

	if (input->compiler.kind == COMPILER_GCC)
		log_warning("gcc built the hot code of %s; for gcc, use --format gcc",
			    input->subject->path);
	if (stripped)
		log_warning("%s is stripped, and llvm-profgen needs its UNSTRIPPED twin",
			    input->subject->path);
	log_info("next: llvm-profgen --binary=%s%s%s --unsymbolized-profile=%s --use-offset=0 "
		 "--output=%s",
		 stripped ? "UNSTRIPPED" : files->binary,
		 files->debug && !stripped ? " --debug-binary=" : "",
		 files->debug && !stripped ? files->debug : "", files->output, profile);
	log_info("then: %s %s ...", compiler.kind == COMPILER_RUSTC ? "rustc -O" : "clang -O2",
		 flags);
}

const struct optimizer llvm_optimizer = {
	.format = "llvm",
	.tool = "llvm-profgen",
	.needs_dwarf = true,
	.write = write_profile,
	.shortfall = llvm_shortfall,
	.advise = advise,
};
