/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The context-sensitive form of llvm-profgen's input: the two lists, under headers such as
 * [main:1 @ work:3.2 @ pick]. The tool gives all lines of a range to the header's last function,
 * so ranges are cut wherever they enter or leave inlined code.
 */
#include "lib/base/log.h"
#include "lib/optimize/llvm.h"

#define NO_LINE UINT32_MAX /* the line of a header's last frame */

struct header_frame {
	struct origin_key key; /* `outer` is a context here */
	uint32_t folded;       /* the context that stands for this one */
};

struct writer {
	const struct subject *subject;
	struct origins *origins;
	bool flow_sensitive; /* clang's -enable-fs-discriminator */
	struct dict contexts;
	uint32_t *callers;  /* the context of each caller of the weighted edges */
	struct dict ranges; /* of weighted_count, with a context in `callers`; as are the edges */
	struct dict edges;
};

/* Decodes the base of a discriminator, which also encodes how often its code was copied. */
static uint32_t base_discriminator(const struct writer *writer, uint32_t encoded)
{
	if (writer->flow_sensitive)
		return encoded & 0xff;
	if (encoded & 1)
		return 0;
	encoded >>= 1;
	return (encoded & 0x1f) | (encoded & 0x20 ? (encoded >> 1) & 0xfe0 : 0);
}

/* Whether a name is free of the characters that would be read as a header's own syntax. */
static bool is_writable(const char *name)
{
	return *name && !strpbrk(name, ":[] \n\r");
}

/* Gives the frames of a context, from the innermost outward, to free. */
static struct origin_key *frames_of(const struct writer *writer, uint32_t context, size_t *count)
{
	struct origin_key *frames = NULL;

	for (*count = 0; context != NO_ROW; context = frames[*count - 1].outer)
		*APPEND(frames, *count) =
			*(struct origin_key *)dict_row(&writer->contexts, context);
	return frames;
}

static bool same_calls(const struct origin_key *a, const struct origin_key *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].function != b[i].function || a[i].line != b[i].line ||
		    a[i].discriminator != b[i].discriminator)
			return false;
	return true;
}

/* Drops a run of calls that repeats the one before it, as llvm-profgen would loop for ever. */
static uint32_t fold_recursion(const struct writer *writer, uint32_t context)
{
	size_t count;
	AUTO_FREE struct origin_key *frames = frames_of(writer, context, &count);

	for (size_t length = 1; 2 * length <= count; length++)
		if (same_calls(frames, frames + length, length))
			return frames[length - 1].outer;
	return context;
}

static uint32_t add_call(struct writer *writer, const struct origin_key *key)
{
	struct header_frame *frame = dict_get(&writer->contexts, key);

	if (!frame) {
		frame = dict_put(&writer->contexts, key);
		frame->folded = fold_recursion(writer, dict_number(&writer->contexts, frame));
	}
	return frame->folded;
}

/* Adds an origin's frames below a context. A name that cannot be written cuts off all above it. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LINE_FRAMES */
static uint32_t extend(struct writer *writer, uint32_t context, uint32_t origin, bool is_last)
{
	struct origin_key key;

	if (origin == NO_ROW)
		return NO_ROW;

	key = origin_get(writer->origins, origin);
	if (!is_writable(origin_name(writer->origins, key.function)))
		return NO_ROW;

	key.outer = key.outer == NO_ROW ? context : extend(writer, context, key.outer, false);
	key.discriminator = base_discriminator(writer, key.discriminator);
	if (!is_last)
		return add_call(writer, &key);
	return dict_add(&writer->contexts,
			&(struct origin_key){ key.outer, key.function, NO_LINE });
}

static uint32_t context_of_callers(const struct writer *writer, uint64_t callers)
{
	return callers == NO_ROW ? NO_ROW : writer->callers[callers];
}

static void add_callers(struct writer *writer, const struct dict *callers)
{
	FOR_EACH(const struct return_chain, caller, callers)
		writer->callers[dict_number(callers, caller)] =
			extend(writer, context_of_callers(writer, caller->key.outer),
			       origin_at(writer->origins, caller->key.address - 1), false);
}

static void add_count(struct dict *counts, struct weighted_key key, double count)
{
	((struct weighted_count *)dict_put(counts, &key))->count += count;
}

static bool same_instance(const struct origins *origins, uint32_t origin, uint32_t other)
{
	struct origin_key a = origin_get(origins, origin), b = origin_get(origins, other);

	return a.outer == b.outer && a.function == b.function;
}

/* Gives a dict, to clear, of the origins at which code was inlined. */
static struct dict inlined_calls(const struct origins *origins, const struct stretches *stretches)
{
	struct dict calls = DICT_OF(struct { uint32_t key; });

	for (size_t i = 0; i < stretches->count; i++)
		for (uint32_t call = stretches->items[i].origin;
		     (call = origin_get(origins, call).outer) != NO_ROW;)
			dict_add(&calls, &call);
	return calls;
}

/*
 * Gives a function's stretches, joining neighbours that differ only in their lines. llvm-profgen
 * adds an inlined callee's entries to the line of its call, so that line's own code is left out.
 */
static struct stretches pieces_of(struct origins *origins, const struct function *function)
{
	const struct stretches *stretches = origins_stretches(origins, function);
	AUTO_DICT struct dict calls = inlined_calls(origins, stretches);
	struct stretches pieces = { 0 };

	for (size_t i = 0; i < stretches->count; i++) {
		const struct stretch *next = &stretches->items[i];
		struct stretch *last = pieces.count ? &pieces.items[pieces.count - 1] : NULL;

		if (next->start == next->end || dict_find(&calls, &next->origin) != NO_ROW)
			continue;
		if (last && last->end == next->start &&
		    same_instance(origins, last->origin, next->origin))
			last->end = next->end;
		else
			*APPEND(pieces.items, pieces.count) = *next;
	}
	return pieces;
}

static void add_pieces(struct writer *writer, const struct weighted_count *range,
		       const struct stretch *piece, const struct stretch *end)
{
	uint32_t callers = context_of_callers(writer, range->key.callers);

	for (; piece < end && piece->start <= range->key.second; piece++) {
		struct weighted_key key = { max(piece->start, range->key.first),
					    min(piece->end - 1, range->key.second),
					    extend(writer, callers, piece->origin, true) };

		if (key.callers != NO_ROW)
			add_count(&writer->ranges, key, range->count);
	}
}

static void add_ranges(struct writer *writer, const struct dict *ranges)
{
	struct stretches pieces = { 0 };
	uint64_t current = 0;
	size_t passed = 0;

	FOR_EACH(const struct weighted_count, range, ranges) {
		struct function function = subject_function_at(writer->subject, range->key.first);

		if (function.address != current) {
			free(pieces.items);
			pieces = pieces_of(writer->origins, &function);
			current = function.address;
			passed = 0;
		}
		while (passed < pieces.count && pieces.items[passed].end <= range->key.first)
			passed++;
		if (passed < pieces.count)
			add_pieces(writer, range, &pieces.items[passed],
				   &pieces.items[pieces.count]);
	}
	free(pieces.items);
}

/* Adds only edges into a function, as llvm-profgen uses no other. Foreign ones get header []. */
static void add_edges(struct writer *writer, const struct dict *edges)
{
	FOR_EACH(const struct weighted_count, edge, edges) {
		struct weighted_key key = { edge->key.first, edge->key.second, NO_ROW };

		if (!key.second ||
		    subject_function_at(writer->subject, key.second).address != key.second)
			continue;
		if (key.first)
			key.callers = extend(writer, context_of_callers(writer, edge->key.callers),
					     origin_at(writer->origins, key.first), true);
		add_count(&writer->edges, key, edge->count);
	}
}

static void write_header(const struct writer *writer, uint32_t context, FILE *out)
{
	size_t count;
	AUTO_FREE struct origin_key *frames = frames_of(writer, context, &count);

	fputc('[', out);
	while (count--) {
		fputs(origin_name(writer->origins, frames[count].function), out);
		if (count && frames[count].discriminator)
			fprintf(out, ":%u.%u @ ", frames[count].line, frames[count].discriminator);
		else if (count)
			fprintf(out, ":%u @ ", frames[count].line);
	}
	fputs("]\n", out);
}

static int context_order(const void *left, const void *right)
{
	const struct weighted_key *a = left, *b = right;
	int order = compare_numbers(a->callers, b->callers);

	return order ?: compare_numbers(a->first, b->first) ?: compare_numbers(a->second, b->second);
}

/* The part of a sorted list that is still to be written. */
struct rest {
	const struct weighted_count *next;
	size_t left;
};

static uint32_t next_context(const struct rest *rest)
{
	return rest->left ? rest->next->key.callers : NO_ROW;
}

static void write_list(struct rest *rest, uint32_t context, FILE *out,
		       void (*write)(FILE *, const struct weighted_count *, size_t))
{
	size_t count = 0;

	while (count < rest->left && rest->next[count].key.callers == context)
		count++;
	write(out, rest->next, count);
	if (count)
		*rest = (struct rest){ rest->next + count, rest->left - count };
}

static void write_contexts(struct writer *writer, FILE *out)
{
	struct rest ranges, edges;

	dict_sort(&writer->ranges, context_order);
	dict_sort(&writer->edges, context_order);
	ranges = (struct rest){ writer->ranges.rows, writer->ranges.count };
	edges = (struct rest){ writer->edges.rows, writer->edges.count };

	while (ranges.left || edges.left) {
		uint32_t context = min(next_context(&ranges), next_context(&edges));

		write_header(writer, context, out);
		write_list(&ranges, context, out, llvm_write_ranges);
		write_list(&edges, context, out, llvm_write_edges);
	}
}

static int check(const struct optimizer_input *input)
{
	bool has_callers = false, approximate = false;

	if (llvm_has_probes(input->subject))
		return fail(-ENOTSUP,
			    "%s has pseudo-probes, for which llvm-profgen cannot read contexts; "
			    "use --format llvm",
			    input->subject->path);

	for (size_t i = 0; i < input->runs->count; i++) {
		const struct run *run = &input->runs->items[i];

		approximate |= run->process->counters.count[COUNT_APPROXIMATE] != 0;
		FOR_EACH(const struct step, step, &run->process->steps)
			has_callers |= step->key.callers != NO_ROW;
	}
	if (!has_callers)
		return fail(-ENODATA,
			    "this profile has no callers, which the format llvm-cs needs; "
			    "record with --callers 8, or use --format llvm");
	if (approximate)
		log_warning("some samples' callers are approximate, and so are their contexts");
	return 0;
}

static int write_profile(const struct optimizer_input *input, FILE *out)
{
	AUTO_FREE uint32_t *callers = allocate(input->weighted->callers.count, sizeof(*callers));
	struct writer writer = {
		.subject = input->subject,
		.origins = input->origins,
		.flow_sensitive = subject_symbol(input->subject, "__llvm_fs_discriminator__"),
		.contexts = DICT_OF(struct header_frame),
		.callers = callers,
		.ranges = DICT_OF(struct weighted_count),
		.edges = DICT_OF(struct weighted_count),
	};
	int r = check(input);

	if (r < 0)
		return r;

	add_callers(&writer, &input->weighted->callers);
	add_ranges(&writer, &input->weighted->ranges);
	add_edges(&writer, &input->weighted->edges);
	write_contexts(&writer, out);

	dict_clear(&writer.contexts);
	dict_clear(&writer.ranges);
	dict_clear(&writer.edges);
	return 0;
}

/* By default llvm-profgen plans inlining across files. Without LTO, those callees lose counts. */
static void advise(const struct optimizer_input *input, const struct optimizer_files *files)
{
	llvm_advise(input, files, " --csspgo-preinliner=0 --gen-cs-nested-profile=0");
}

const struct optimizer llvm_cs_optimizer = {
	.format = "llvm-cs",
	.needs_dwarf = true,
	.by_caller = true,
	.write = write_profile,
	.advise = advise,
};
