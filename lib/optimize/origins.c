/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/origins.h"

#define LINE_MASK 0xffff
#define LAMBDA "operator()" /* all that gcc calls an inlined lambda */

struct name {
	struct digest key;
	char *text;
	uint32_t line; /* the line of its declaration */
	bool shared;
	bool wrapper;
};

struct origins {
	const struct subject *subject;
	struct compiler compiler;
	struct lines *lines;
	struct dict names;
	struct dict keys;
	struct stretches stretches;

	/* The last look-up: several rows often share an address. */
	uint64_t address;
	struct line_frame frames[MAX_LINE_FRAMES];
	size_t depth;
};

struct origins *origins_open(const struct subject *subject, struct compiler compiler)
{
	const struct elf_file *debug = subject->files.debug;
	struct lines *lines = debug ? lines_open(debug, &subject->files.parts) : NULL;
	struct origins *origins;

	if (!lines)
		return NULL;

	origins = NEW(struct origins);
	origins->subject = subject;
	origins->compiler = compiler;
	origins->lines = lines;
	origins->names = DICT_OF(struct name);
	origins->keys = DICT_OF(struct { struct origin_key key; });
	return origins;
}

void origins_free(struct origins *origins)
{
	if (!origins)
		return;

	FOR_EACH(struct name, name, &origins->names)
		free(name->text);
	dict_clear(&origins->names);
	dict_clear(&origins->keys);
	free(origins->stretches.items);
	lines_free(origins->lines);
	free(origins);
}

const char *origins_missing_file(const struct origins *origins)
{
	return lines_missing_file(origins->lines);
}

struct origin_key origin_get(const struct origins *origins, uint32_t origin)
{
	return *(const struct origin_key *)dict_row(&origins->keys, origin);
}

const char *origin_name(const struct origins *origins, uint32_t function)
{
	return ((const struct name *)dict_row(&origins->names, function))->text;
}

uint32_t origin_start_line(const struct origins *origins, uint32_t function)
{
	return ((const struct name *)dict_row(&origins->names, function))->line;
}

bool origin_is_wrapper(const struct origins *origins, uint32_t function)
{
	return ((const struct name *)dict_row(&origins->names, function))->wrapper;
}

bool origin_name_is_shared(const struct origins *origins, uint32_t function)
{
	return ((const struct name *)dict_row(&origins->names, function))->shared;
}

/*
 * A compiler looks up a clone, such as pick.isra.0, by the name of its original. gcc 16 knows which
 * suffixes are those of clones, and keeps others, such as the .actor of a coroutine's body.
 */
static size_t length_without_suffix(const char *name, struct compiler compiler)
{
	static const char *const clones[] = { "isra", "constprop", "lto_priv", "part", "cold" };
	bool keeps_others = compiler.kind == COMPILER_GCC && compiler.version >= GCC_REWRITTEN;

	if (compiler.kind == COMPILER_GO || !*name)
		return strlen(name);

	for (const char *dot = name; (dot = strchr(dot + 1, '.'));) {
		for (size_t i = 0; i < LENGTH(clones); i++) {
			const char *rest = startswith(dot + 1, clones[i]);

			if (!keeps_others || (rest && (!*rest || *rest == '.')))
				return dot - name;
		}
	}
	return strlen(name);
}

static uint32_t add_name(struct origins *origins, const struct line_frame *frame)
{
	size_t length = length_without_suffix(frame->function, origins->compiler);
	AUTO_FREE char *text = must(strndup(frame->function, length));
	struct digest key = digest_of(text);
	struct name *name;

	name = dict_put(&origins->names, &key);
	if (!name->text)
		*name = (struct name){ key, TAKE(text), frame->function_line,
				       .wrapper = frame->wrapper };
	name->shared |= name->line != frame->function_line || startswith(name->text, LAMBDA);
	return dict_number(&origins->names, name);
}

/* gcc's DWARF has no linkage name for a C++ function that is local to its file; its symbol has. */
static void look_up(struct origins *origins, uint64_t address)
{
	struct line_frame *outermost;
	const struct folding *folding;
	const char *symbol;

	if (origins->address == address)
		return;

	origins->address = address;
	origins->depth = lines_at(origins->lines, address, origins->frames);
	if (!origins->depth)
		return;

	outermost = &origins->frames[origins->depth - 1];
	folding = lines_folding(origins->lines, address);
	symbol = folding ? folding->symbol : subject_function_at(origins->subject, address).name;
	if (outermost->function && !startswith(outermost->function, "_Z") && symbol &&
	    startswith(symbol, "_Z"))
		outermost->function = symbol;
}

/* The origin of a line in one of the frames of the last look-up. */
static uint32_t add_origin(struct origins *origins, size_t innermost, uint32_t line,
			   uint32_t discriminator)
{
	uint32_t origin = NO_ROW;

	for (size_t i = origins->depth; i-- > innermost;) {
		const struct line_frame *frame = &origins->frames[i];
		uint32_t offset = (i == innermost ? line : frame->line) - frame->function_line;

		if (!frame->function || !frame->function_line)
			return NO_ROW;
		origin = dict_add(&origins->keys,
				  &(struct origin_key){
					  origin, add_name(origins, frame), offset & LINE_MASK,
					  i == innermost ? discriminator : frame->discriminator });
	}
	return origin;
}

uint32_t origin_at(struct origins *origins, uint64_t address)
{
	look_up(origins, address);
	return add_origin(origins, 0, origins->frames[0].line, origins->frames[0].discriminator);
}

/* Guesses an empty row's function: the nearest one that is declared above it in its file. */
static uint32_t origin_of_empty_row(struct origins *origins, const struct line_row *row)
{
	const struct line_frame *frames = origins->frames;
	size_t best = SIZE_MAX;

	look_up(origins, row->start);
	for (size_t i = 0; i < origins->depth; i++)
		if (streq(frames[i].file, row->file) && frames[i].function_line <= row->line &&
		    (best == SIZE_MAX || frames[i].function_line > frames[best].function_line))
			best = i;
	return best == SIZE_MAX ? NO_ROW : add_origin(origins, best, row->line, row->discriminator);
}

static void add_stretch(const struct line_row *row, void *context)
{
	struct origins *origins = context;
	uint32_t origin = row->start < row->end ? origin_at(origins, row->start)
						: origin_of_empty_row(origins, row);

	if (origin != NO_ROW)
		*APPEND(origins->stretches.items, origins->stretches.count) =
			(struct stretch){ row->start, row->end, origin, row->statement };
}

/* Go's table has no rows to visit, so each address is looked up. */
static void add_stretches_by_address(struct origins *origins, const struct function *function)
{
	struct stretches *stretches = &origins->stretches;
	uint32_t previous = NO_ROW;

	for (uint64_t at = function->address; at - function->address < function->size; at++) {
		uint32_t origin = origin_at(origins, at);

		if (origin != NO_ROW && origin == previous)
			stretches->items[stretches->count - 1].end++;
		else if (origin != NO_ROW)
			*APPEND(stretches->items, stretches->count) =
				(struct stretch){ at, at + 1, origin };
		previous = origin;
	}
}

const struct stretches *origins_stretches(struct origins *origins, const struct function *function)
{
	free(origins->stretches.items);
	origins->stretches = (struct stretches){ 0 };
	if (origins->compiler.kind == COMPILER_GO)
		add_stretches_by_address(origins, function);
	else
		lines_visit(origins->lines, function->address, function->address + function->size,
			    add_stretch, origins);
	return &origins->stretches;
}
