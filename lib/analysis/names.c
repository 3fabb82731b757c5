/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/names.h"

#include <inttypes.h>

#include "lib/analysis/inlined.h"
#include "lib/base/text.h"
#include "lib/symbols/demangle.h"

char *name_binary(const struct location *location)
{
	if (!location->binary)
		return xstrdup("");
	if (streq(location->binary->path, KERNEL_PATH))
		return xstrdup("[kernel]");
	if (startswith(location->binary->path, BPF_PREFIX))
		return xstrdup("[bpf]");
	return text_printable(base_name(location->binary->path));
}

char *name_symbol(const struct location *location)
{
	const struct symbol *symbol = location->symbol;

	if (!symbol)
		return NULL;
	if (*symbol->name)
		return demangle(symbol->name);
	return xasprintf("%s@0x%" PRIx64, base_name(location->binary->path), symbol->offset);
}

char *name_function(const struct location *location)
{
	AUTO_FREE char *binary = name_binary(location);
	AUTO_FREE char *symbol = name_symbol(location);
	enum context context = location->place->context;

	if (symbol)
		return text_printable(symbol);
	if (location->binary)
		return *binary == '[' ? TAKE(binary) : xasprintf("[%s]", binary);
	return xasprintf("[%s]", context == CONTEXT_USER ? "unknown" : context_names[context]);
}

char *name_address(const struct location *location)
{
	AUTO_FREE char *name = location->symbol ? name_function(location) : name_binary(location);
	uint64_t offset = location->offset - (location->symbol ? location->symbol->offset : 0);

	if (!location->binary && location->place->flags & (PLACE_HIDDEN | PLACE_UNPLACED))
		return name_function(location);
	if (!location->binary)
		return xasprintf("0x%" PRIx64, location->place->address);
	return offset || !location->symbol ? xasprintf("%s+0x%" PRIx64, name, offset) : TAKE(name);
}

char *name_line(const struct position_frame *frame)
{
	AUTO_FREE char *file = NULL;

	if (!frame || !frame->file || !frame->line)
		return xstrdup("");
	file = text_printable(base_name(frame->file));
	return xasprintf("%s:%u", file, frame->line);
}

char *name_location(const struct location *location)
{
	const struct position *position = location_position(location);
	AUTO_FREE char *address = name_address(location);
	AUTO_FREE char *line = name_line(position ? position->frames : NULL);

	return *line ? xasprintf("%s (%s)", address, line) : TAKE(address);
}

char *name_inlined(const struct location *location, size_t index)
{
	AUTO_FREE char *name =
		demangle(location_position(location)->frames[index].function ?: "[inlined]");

	return text_printable(name);
}

char *name_process(const struct process *process)
{
	if (process->labels[LABEL_COMM])
		return text_printable(process->labels[LABEL_COMM]);
	if (process->key.pid == PID_OF_SUM)
		return xstrdup("[unnamed]");
	return xasprintf("[pid %d]", process->key.pid);
}

static void add_function(json *object, const char *key, const char *name, const char *linkage_name)
{
	json_set_text(object, key, name);
	if (!streq(name, linkage_name))
		json_set_text(object, "linkage_name", linkage_name);
}

static json *json_of_frame(const struct position_frame *frame)
{
	AUTO_FREE char *function = frame->function ? demangle(frame->function) : NULL;
	json *object = json_new();

	add_function(object, "function", function, frame->function);
	json_set_text(object, "file", frame->file);
	json_set_nonzero(object, "line", frame->line);
	json_set_nonzero(object, "column", frame->column);
	json_set_nonzero(object, "discriminator", frame->discriminator);
	return object;
}

void json_add_names(json *object, const struct location *location)
{
	const struct position *position = location_position(location);
	AUTO_FREE char *symbol = name_symbol(location);
	json *frames;

	if (symbol)
		add_function(object, "symbol", symbol, location->symbol->name);
	if (!position)
		return;

	frames = json_set(object, "lines", json_new_list());
	for (size_t i = 0; i < position->count; i++)
		json_append(frames, json_of_frame(&position->frames[i]));
}
