/* SPDX-License-Identifier: BSD-2-Clause */
/* The JSON export: one document, written an item at a time so that its size does not matter. */
#include "lib/export/formats.h"
#include "lib/json/objects.h"

struct writer {
	FILE *out;
	bool first;
	bool in_callers; /* the last item's `by_caller` is still open */
};

/* Writes an object without its closing brace, so that more members can follow. */
static void write_unclosed(FILE *out, json *object)
{
	const char *line = json_line(object);

	fwrite(line, 1, strlen(line) - 1, out);
	json_object_put(object);
}

static int write_item(struct item_part part, void *context)
{
	struct writer *writer = context;
	const char *text = json_line(part.value);
	size_t size = strlen(text);

	if (writer->in_callers) {
		fputc(',', writer->out);
		fwrite(text + strlen("["), 1, size - strlen("[]"), writer->out);
		fputs(part.continues ? "" : "]}", writer->out);
	} else {
		fputs(writer->first ? "\n  " : ",\n  ", writer->out);
		fwrite(text, 1, part.continues ? size - strlen("]}") : size, writer->out);
	}
	json_object_put(part.value);
	writer->first = false;
	writer->in_callers = part.continues;
	return ferror(writer->out) ? -EIO : 0;
}

static void write_process(FILE *out, const struct profile *profile,
			  const struct listed_process *process)
{
	write_unclosed(out, json_of_process(process));
	for (enum list list = 0; list < LIST_COUNT; list++) {
		const char *name = json_list_name(process, list);

		if (!name)
			continue;
		fprintf(out, ",\n \"%s\":[", name);
		json_visit_list(profile, process, list, write_item,
				&(struct writer){ out, .first = true });
		fputc(']', out);
	}
	fputc('}', out);
}

int export_json(const struct export_request *request)
{
	const struct profile *profile = request->selection->sum;
	AUTO_LISTED struct dict processes = list_processes(profile);

	write_unclosed(request->out, json_of_selection(request->selection));
	fputs(",\n\"processes\":[", request->out);
	for (uint32_t i = 0; i < processes.count; i++) {
		fputs(i ? ",\n" : "\n", request->out);
		write_process(request->out, profile, dict_row(&processes, i));
	}
	fputs("]}\n", request->out);
	return 0;
}
