/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The profile that `go build -pgo` reads. Go takes nothing from it but the weight of each call, by
 * caller, line and callee, so each recorded call edge becomes a sample with those two frames.
 */
#include "lib/base/log.h"
#include "lib/export/formats.h"
#include "lib/export/pprof_message.h"
#include "lib/optimize/line_tree.h"

struct writer {
	const struct origins *origins;
	const struct line_tree *tree;
	struct pprof_message *message;
	size_t calls;
};

/* Go counts a call's line from the start line of its function. */
static void add_frame(const struct writer *writer, uint32_t function, uint32_t position)
{
	uint32_t start = origin_start_line(writer->origins, function);
	struct position_frame frame = {
		.function = (char *)origin_name(writer->origins, function),
		.line = start + (position >> DISCRIMINATOR_BITS),
		.function_line = start,
	};

	pprof_add_line(writer->message, &frame);
}

static void add_call(struct writer *writer, uint32_t instance, uint32_t position, uint32_t callee,
		     double count)
{
	const struct instance *caller = dict_row(&writer->tree->instances, instance);
	uint64_t value = round_count(count);

	if (!value)
		return;
	pprof_add_sample(writer->message, NULL, &value);
	add_frame(writer, callee, 0);
	add_frame(writer, caller->key.function, position);
	writer->calls++;
}

/* Inlined calls count too, or a build that had inlined a hot call would make it look cold. */
static void add_calls(struct writer *writer)
{
	FOR_EACH(const struct line_count, line, &writer->tree->lines)
		if (line->key.target != NO_ROW)
			add_call(writer, line->key.instance, line->key.position, line->key.target,
				 line->count);
	FOR_EACH(const struct instance, copy, &writer->tree->instances)
		if (copy->key.outer != NO_ROW)
			add_call(writer, copy->key.outer, copy->key.position, copy->key.function,
				 copy->entries);
}

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	AUTO_LINE_TREE struct line_tree tree =
		line_tree_of(input->subject, input->weighted, input->origins,
			     (struct line_tree_form){ .direct_calls = true });
	CLEANUP(pprof_message_free)
	struct pprof_message *message = pprof_message_new(input->runs->items[0].window, true);
	struct writer writer = { input->origins, &tree, message };
	AUTO_BUFFER struct buffer packed = { 0 };
	int r;

	if (input->compiler.kind != COMPILER_GO)
		return fail(-EINVAL, "%s is no Go program", input->subject->path);

	pprof_add_measure(message, "samples", "count");
	add_calls(&writer);
	if (!writer.calls)
		return fail(-ENODATA, "this profile has no calls in %s, and Go uses nothing else",
			    input->subject->path);

	r = pprof_message_pack(message, &packed);
	if (r < 0)
		return r;
	fwrite(packed.data, 1, packed.size, out);
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	AUTO_FREE char *flags = compiler_flags(COMPILER_GO, input->subject, files->output);

	log_info("next: go build %s ...", flags);
}

const struct optimizer go_optimizer = {
	.format = "go",
	.needs_dwarf = true,
	.write = write_profile,
	.advise = advise,
};
