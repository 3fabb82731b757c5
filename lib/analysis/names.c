/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/names.h"

#include "lib/analysis/short_names.h"
#include "lib/base/text.h"
#include "lib/symbols/functions.h"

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

/* Takes over the name. */
static char *mark_if_folded(const struct symbol *symbol, char *name)
{
	AUTO_FREE char *marked = name;

	if (symbol->folded_with)
		text_extend(&marked, " ", xstrdup("[folded]"));
	return text_printable(marked);
}

char *name_function(const struct location *location)
{
	AUTO_FREE char *binary = name_binary(location);
	AUTO_FREE char *symbol = name_symbol(location);
	enum context context = location->place->context;

	if (symbol)
		return mark_if_folded(location->symbol, TAKE(symbol));
	if (location->binary)
		return *binary == '[' ? TAKE(binary) : xasprintf("[%s]", binary);
	return xasprintf("[%s]", context == CONTEXT_USER ? "unknown" : context_names[context]);
}

char *brief_function(const struct location *location)
{
	if (!location->symbol || !*location->symbol->name)
		return name_function(location);
	return mark_if_folded(location->symbol,
			      short_name_of_symbol(location->binary, location->symbol));
}

char *brief_address(const struct location *location)
{
	AUTO_FREE char *name = location->symbol ? brief_function(location) : name_binary(location);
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
	AUTO_FREE char *address = brief_address(location);
	AUTO_FREE char *line = name_line(position ? position->frames : NULL);

	return *line ? xasprintf("%s (%s)", address, line) : TAKE(address);
}

char *name_frame(const struct position_frame *frame)
{
	return frame->function ? demangle(frame->function) : NULL;
}

char *name_inlined(const struct location *location, size_t index)
{
	AUTO_FREE char *name =
		demangle(location_position(location)->frames[index].function ?: "[inlined]");

	return text_printable(name);
}

char *brief_inlined(const struct location *location, size_t index)
{
	AUTO_FREE char *name =
		short_name(location_position(location)->frames[index].function ?: "[inlined]");

	return text_printable(name);
}

char *name_process(const struct process *process)
{
	if (process->labels[LABEL_COMM])
		return text_printable(process->labels[LABEL_COMM]);
	if (process_is_sum(process))
		return xstrdup("[unnamed]");
	return xasprintf("[pid %d]", process->key.pid);
}
