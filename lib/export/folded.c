/* SPDX-License-Identifier: BSD-2-Clause */
/* Folded stacks, as flame graph tools take them: "command;outer;inner samples". */

#include "lib/analysis/hot.h"
#include "lib/analysis/names.h"
#include "lib/export/formats.h"

/* Writes a name and frees it. The format cannot quote its separator, so ";" becomes ":". */
static void write_name(FILE *out, char *name)
{
	for (const char *next = name; *next; next++)
		fputc(*next == ';' ? ':' : *next, out);
	free(name);
}

static void write_stack(FILE *out, const struct profile *profile, const struct hot_stack *stack)
{
	AUTO_FREE uint32_t *places = NULL;
	size_t count = 0;

	CHAIN_FOR_EACH(link, stack->process, stack->frames)
		*APPEND(places, count) = link->place;

	write_name(out, name_process(stack->process));
	if (stack->flags & STACK_CUT)
		fputs(";[truncated]", out);
	while (count-- > 0) {
		struct location location = profile_locate(profile, stack->process, places[count]);

		fputc(';', out);
		write_name(out, name_function(&location));
		if (location.place->context == CONTEXT_KERNEL)
			fputs("_[k]", out);
		for (size_t i = location_inlined(&location); i-- > 0; fputs("_[i]", out)) {
			fputc(';', out);
			write_name(out, name_inlined(&location, i));
		}
	}
	fprintf(out, " %" PRIu64 "\n", stack->samples);
}

int export_folded(const struct export_request *request)
{
	const struct profile *profile = request->selection->sum;
	AUTO_DICT struct dict stacks = hot_stacks(profile);

	FOR_EACH(const struct hot_stack, stack, &stacks)
		write_stack(request->out, profile, stack);
	return 0;
}
