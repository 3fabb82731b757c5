/* SPDX-License-Identifier: BSD-2-Clause */
/* The input of llvm-profgen --unsymbolized-profile --use-offset=0. */
#include "lib/optimize/llvm.h"

#include "lib/base/log.h"

void llvm_write_ranges(FILE *out, const struct weighted_count *ranges, size_t count)
{
	fprintf(out, "%zu\n", count);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n", ranges[i].key.first,
			ranges[i].key.second, round_count(ranges[i].count));
}

void llvm_write_edges(FILE *out, const struct weighted_count *edges, size_t count)
{
	size_t inward = 0;

	for (size_t i = 0; i < count; i++)
		inward += edges[i].key.second != ELSEWHERE;

	fprintf(out, "%zu\n", inward);
	for (size_t i = 0; i < count; i++)
		if (edges[i].key.second != ELSEWHERE)
			fprintf(out, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
				edges[i].key.first ?: LLVM_ELSEWHERE, edges[i].key.second,
				round_count(edges[i].count));
}

bool llvm_has_probes(const struct subject *subject)
{
	return subject_has_section(subject, ".pseudo_probe");
}

void llvm_advise(const struct optimizer_input *input, const struct optimizer_files *files,
		 const char *options)
{
	bool stripped = !input->subject->files.code->has_symtab;

	if (subject_mentions_compiler(input->subject, "GCC:") &&
	    !subject_mentions_compiler(input->subject, " version "))
		log_warning("only gcc seems to have built %s; for gcc, use --format gcc",
			    input->subject->path);
	if (stripped)
		log_warning("%s is stripped, and llvm-profgen needs its UNSTRIPPED twin",
			    input->subject->path);
	log_info("next: llvm-profgen --binary=%s%s%s --unsymbolized-profile=%s --use-offset=0%s "
		 "--output=%s.prof",
		 stripped ? "UNSTRIPPED" : files->binary,
		 files->debug && !stripped ? " --debug-binary=" : "",
		 files->debug && !stripped ? files->debug : "", files->output, options,
		 files->output);
	log_info("then: clang -O2 -g -fdebug-info-for-profiling%s -fprofile-sample-use=%s.prof ...",
		 llvm_has_probes(input->subject) ? " -fpseudo-probe-for-profiling" : "",
		 files->output);
}

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	llvm_write_ranges(out, input->weighted->ranges.rows, input->weighted->ranges.count);
	llvm_write_edges(out, input->weighted->edges.rows, input->weighted->edges.count);
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	llvm_advise(input, files, "");
}

const struct optimizer llvm_optimizer = {
	.format = "llvm",
	.needs_dwarf = true,
	.reads_packages = true,
	.write = write_profile,
	.advise = advise,
};
