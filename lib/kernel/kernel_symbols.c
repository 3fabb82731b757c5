/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/kernel_symbols.h"

#include "lib/base/files.h"

static int ask(const struct programs *programs, const char *program)
{
	return program_call(programs_program_fd(programs, program), NULL, 0);
}

bool kernel_symbol_at(const struct programs *programs, uint64_t address,
		      struct kernel_symbol *symbol)
{
	struct symbol_query *query = programs_variables(programs).symbol_query;
	char *rest;

	query->address = address;
	rest = ask(programs, "symbol_at") > 0 ? strchr(query->text, '+') : NULL;
	if (!rest)
		return false;

	*rest = '\0';
	symbol->name = query->text;
	symbol->start = address - strtoull(rest + 1, &rest, 16);
	symbol->size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
	symbol->module = strchr(rest, '[');
	return address - symbol->start < symbol->size;
}

/* Returns 0 if there is no such symbol, or no right to see it. */
static uint64_t address_of(const struct programs *programs, const char *name)
{
	struct symbol_query *query = programs_variables(programs).symbol_query;

	fill_text(query->text, sizeof(query->text), name);
	return ask(programs, "symbol_address") == 0 ? query->address : 0;
}

/* A line is "NAME SIZE USES USERS STATE ADDRESS", and the address is that of the module's code. */
static void add_modules(struct kernel_parts *parts)
{
	AUTO_FREE char *text = read_text("/proc/modules");

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start)
			*APPEND(parts->items, parts->count) = (struct kernel_part){
				.module = xasprintf("[%s]", name),
				.start = start,
				.end = start + strtoull(line, NULL, 10),
				.is_loading = strstr(line, " Loading "),
			};
	}
}

/*
 * A module's size includes its data, which since Linux 6.4 need not follow its code. So this
 * searches for the first page that is not the module's.
 */
static void find_end(const struct programs *programs, struct kernel_part *part)
{
	uint64_t page = sysconf(_SC_PAGESIZE), own = part->start / page;
	uint64_t foreign = (part->end + page - 1) / page;

	while (own + 1 < foreign) {
		uint64_t middle = own + (foreign - own) / 2;
		struct kernel_symbol symbol;

		if (kernel_symbol_at(programs, middle * page, &symbol) &&
		    streq(symbol.module, part->module))
			own = middle;
		else
			foreign = middle;
	}
	part->end = min(part->end, foreign * page);
}

static int start_order(const void *left, const void *right)
{
	return compare_numbers(((const struct kernel_part *)left)->start,
			       ((const struct kernel_part *)right)->start);
}

struct kernel_parts kernel_parts_list(const struct programs *programs)
{
	uint64_t start = address_of(programs, "_text") ?: address_of(programs, "_stext");
	struct kernel_parts parts = { 0 };

	if (!start)
		return parts;

	add_modules(&parts);
	sort_array(parts.items, parts.count, sizeof(*parts.items), start_order);
	for (size_t i = 0; i < parts.count; i++) {
		if (i + 1 < parts.count)
			parts.items[i].end = min(parts.items[i].end, parts.items[i + 1].start);
		find_end(programs, &parts.items[i]);
	}
	*APPEND(parts.items, parts.count) =
		(struct kernel_part){ NULL, start, address_of(programs, "_etext") };
	return parts;
}

void kernel_parts_clear(struct kernel_parts *parts)
{
	for (size_t i = 0; i < parts->count; i++)
		free(parts->items[i].module);
	free(parts->items);
	*parts = (struct kernel_parts){ 0 };
}
