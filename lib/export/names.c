/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/export/names.h"

#include <inttypes.h>

#include "lib/base/text.h"

char *name_binary(const struct location *location)
{
	if (!location->binary)
		return copy_text("");
	if (same_text(location->binary->path, KERNEL_PATH))
		return copy_text("[kernel]");
	return text_printable(base_name(location->binary->path));
}

char *name_function(const struct location *location)
{
	AUTO_FREE char *binary = name_binary(location);
	enum context context = location->place->context;

	if (location->symbol)
		return text_printable(location->symbol->name);
	if (location->binary)
		return *binary == '[' ? TAKE(binary) : format_text("[%s]", binary);
	return format_text("[%s]", context == CONTEXT_USER ? "unknown" : context_names[context]);
}

char *name_place(const struct location *location)
{
	AUTO_FREE char *name = location->symbol ? name_function(location) : name_binary(location);
	uint64_t offset = location->offset - (location->symbol ? location->symbol->offset : 0);

	if (location->place->flags & PLACE_HIDDEN)
		return name_function(location);
	if (!location->binary)
		return format_text("0x%" PRIx64, location->place->address);
	return offset || !location->symbol ? format_text("%s+0x%" PRIx64, name, offset)
					   : TAKE(name);
}

char *name_process(const struct process *process)
{
	if (process->labels[LABEL_COMM])
		return text_printable(process->labels[LABEL_COMM]);
	return format_text("[pid %d]", process->key.pid);
}
