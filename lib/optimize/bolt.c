/* SPDX-License-Identifier: BSD-2-Clause */
/* BOLT's pre-aggregated profile, with B, F and f records, which BOLT 19 to 22 all read. */

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/optimize/bolt_support.h"
#include "lib/optimize/density.h"

/* Writes an address, or X:0 for another binary's: BOLT would take X:1850 for our 0x1850. */
static void write_address(FILE *out, uint64_t address)
{
	if (address == ELSEWHERE)
		fputs(" X:0", out);
	else
		fprintf(out, " %" PRIx64, address);
}

/* Whether the address is in a PLT stub, whose ranges BOLT 19 would report as mismatches. */
static bool is_in_stub(const struct subject *subject, uint64_t address)
{
	const char *name = subject_function_at(subject, address).name;

	return name && strstr(name, "@plt");
}

/* Only for an "f" record does BOLT count the edge from a call to the block after it. */
static int write_profile(const struct optimizer_input *input, FILE *out)
{
	FOR_EACH(const struct weighted_count, edge, &input->weighted->edges) {
		fputc('B', out);
		write_address(out, edge->key.first);
		write_address(out, edge->key.second);
		fprintf(out, " %" PRIu64 " %" PRIu64 "\n", round_count(edge->count),
			round_count(edge->mispredicted));
	}
	FOR_EACH(const struct weighted_count, range, &input->weighted->ranges)
		if (!is_in_stub(input->subject, range->key.first))
			fprintf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
				range->key.arrival == ARRIVAL_RETURN ? 'f' : 'F', range->key.first,
				range->key.second, round_count(range->count));
	FOR_EACH(const struct weighted_count, fall, &input->weighted->falls)
		if (!is_in_stub(input->subject, fall->key.first))
			fprintf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", fall->key.first,
				fall->key.second, round_count(fall->count));
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	const struct subject *subject = input->subject;
	bool rewritten = subject->files.code->rewritten;
	bool movable = rewritten || subject_has_section(subject, ".rela.text");
	const char *binary = subject->files.code->has_symtab ? files->binary : "UNSTRIPPED";
	const char *original = rewritten ? "ORIGINAL" : binary;
	AUTO_FREE char *layout = NULL;

	for (const char *const *option = bolt_layout_options(movable); *option; option++)
		text_extend(&layout, " ", xstrdup(*option));

	if (!input->weighted->has_mispredictions)
		log_info("the source reports no mispredictions; the format has them as 0");
	if (!subject->files.code->has_symtab)
		log_warning("%s is stripped, and BOLT needs its UNSTRIPPED twin", subject->path);
	else if (!movable)
		log_info("BOLT could reorder functions too, if it were linked with "
			 "-Wl,--emit-relocs");
	if (rewritten)
		log_info("it is a BOLT output; ORIGINAL is the binary that it was made from");

	log_info("next: perf2bolt %s --pa -p %s -o %s.fdata", binary, files->output, files->output);
	log_info("then: llvm-bolt %s -data=%s.fdata -o %s.bolt %s", original, files->output,
		 original, layout);
	log_info("or let 'brprof optimize' do both, which also keeps the debug information");
}

const struct optimizer bolt_optimizer = {
	.format = "bolt",
	.tool = "BOLT",
	.write = write_profile,
	.shortfall = bolt_shortfall,
	.advise = advise,
};
