/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The profile that `go build -pgo` reads. Go takes nothing from it but the weight of each call, by
 * caller, line and callee, so each recorded call edge becomes a sample with those two frames.
 */
#include "lib/base/log.h"
#include "lib/export/formats.h"
#include "lib/export/pprof_message.h"
#include "lib/optimize/line_tree.h"

#define MAX_WRAPPERS 4 /* in a row */

struct call {
	uint32_t caller;
	uint32_t position;
	uint32_t callee;
	double count;
};

/* The call that a function makes most often. */
struct usual_call {
	uint32_t key;
	struct call call;
};

struct writer {
	const struct origins *origins;
	struct dict calls;
	struct dict usual_calls;
	struct pprof_message *message;
};

static void writer_clear(struct writer *writer)
{
	dict_clear(&writer->calls);
	dict_clear(&writer->usual_calls);
	pprof_message_free(writer->message);
}

static void add_call(struct writer *writer, const struct instance *caller, uint32_t position,
		     uint32_t callee, double count)
{
	struct call call = { caller->key.function, position, callee, count };
	struct usual_call *usual = dict_put(&writer->usual_calls, &call.caller);

	if (count > usual->call.count)
		usual->call = call;
	if (count > 0)
		*(struct call *)dict_append(&writer->calls) = call;
}

/* Inlined calls count too, or a build that had inlined a hot call would make it look cold. */
static void add_calls(struct writer *writer, const struct line_tree *tree)
{
	FOR_EACH(const struct line_count, line, &tree->lines)
		if (line->key.target != NO_ROW)
			add_call(writer, dict_row(&tree->instances, line->key.instance),
				 line->key.position, line->key.target, line->count);
	FOR_EACH(const struct instance, copy, &tree->instances)
		if (copy->key.outer != NO_ROW)
			add_call(writer, dict_row(&tree->instances, copy->key.outer),
				 copy->key.position, copy->key.function, copy->entries);
}

/* The compiler knows no wrappers, so a call to one counts for the function that it wraps. */
static uint32_t unwrap(const struct writer *writer, uint32_t function)
{
	for (int i = 0; i < MAX_WRAPPERS && origin_is_wrapper(writer->origins, function); i++) {
		const struct usual_call *usual = dict_get(&writer->usual_calls, &function);

		if (usual && usual->call.count > 0)
			function = usual->call.callee;
	}
	return function;
}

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

static void add_samples(const struct writer *writer)
{
	pprof_add_measure(writer->message, "samples", "count");
	FOR_EACH(const struct call, call, &writer->calls) {
		if (origin_is_wrapper(writer->origins, call->caller))
			continue;
		pprof_add_sample(writer->message, NULL, &(uint64_t){ round_count(call->count) });
		add_frame(writer, unwrap(writer, call->callee), 0);
		add_frame(writer, call->caller, call->position);
	}
}

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	AUTO_LINE_TREE struct line_tree tree =
		line_tree_of(input->subject, input->weighted, input->origins,
			     (struct line_tree_form){ .direct_calls = true });
	__attribute__((cleanup(writer_clear))) struct writer writer = {
		input->origins, LIST_OF(struct call), DICT_OF(struct usual_call),
		pprof_message_new(input->runs->items[0].window, true)
	};
	AUTO_BUFFER struct buffer packed = { 0 };
	int r;

	if (input->compiler.kind != COMPILER_GO)
		return fail(-EINVAL, "%s is no Go program", input->subject->path);

	add_calls(&writer, &tree);
	if (!writer.calls.count)
		return fail(-ENODATA, "this profile has no calls in %s, and Go uses nothing else",
			    input->subject->path);

	add_samples(&writer);
	r = pprof_message_pack(writer.message, &packed);
	if (r < 0)
		return r;
	fwrite(packed.data, 1, packed.size, out);
	return 0;
}

static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	AUTO_FREE char *flags = compiler_flags(input->compiler, input->subject, files->output);

	log_info("next: go build %s ...", flags);
}

const struct optimizer go_optimizer = {
	.format = "go",
	.tool = "Go",
	.needs_dwarf = true,
	.write = write_profile,
	.advise = advise,
};
