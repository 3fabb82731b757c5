/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/kallsyms.h"

#include <ctype.h>
#include <unistd.h>

#include "lib/base/bytes.h"

struct kallsyms_entry {
	uint64_t address;
	uint32_t name;
	uint32_t rank; /* of the names of one address, the highest is used */
};

static struct kernel_part *part_named(struct kallsyms *kallsyms, const char *module)
{
	struct kernel_part *part;

	for (size_t i = kallsyms->part_count; i-- > 0;)
		if (same_text(kallsyms->parts[i].module, module))
			return &kallsyms->parts[i];

	part = APPEND(kallsyms->parts, kallsyms->part_count);
	*part = (struct kernel_part){ copy_text(module), UINT64_MAX, 0 };
	return part;
}

/* These come and go between the modules, with no size, so their bounds cannot be known here. */
static bool is_generated(const char *module)
{
	return same_text(module, "[bpf]") || after_prefix(module, "[__builtin__");
}

/* A module's last function has no known end, but the rest of its page is the module's. */
static void widen_part(struct kallsyms *kallsyms, const char *module, const char *name,
		       uint64_t address)
{
	struct kernel_part *part = part_named(kallsyms, module);

	if (module) {
		part->start = least(part->start, address);
		part->end = most(part->end, (address | (sysconf(_SC_PAGESIZE) - 1)) + 1);
	} else if (same_text(name, "_text") || same_text(name, "_stext")) {
		part->start = least(part->start, address);
	} else if (same_text(name, "_etext")) {
		part->end = address;
	}
}

/* "ffffffffc0a01000 t name\t[module]" */
static void parse_line(struct kallsyms *kallsyms, char *line, struct buffer *names)
{
	uint64_t address = strtoull(line, &line, 16);
	const char *type = strtok_r(line, " \t\n", &line);
	const char *name = strtok_r(NULL, " \t\n", &line);
	const char *module = strtok_r(NULL, " \t\n", &line);

	if (!address || !type || !name)
		return;
	if (!module || (strchr("tTwW", *type) && !is_generated(module)))
		widen_part(kallsyms, module, name, address);
	if (!strchr("tTwW", *type) || *name == '$' || after_prefix(name, "__pfx_"))
		return;

	*APPEND(kallsyms->entries, kallsyms->entry_count) = (struct kallsyms_entry){
		.address = address,
		.name = names->size,
		.rank = 2 * (UINT8_MAX - least(strspn(name, "_"), UINT8_MAX)) + (*type == 'T'),
	};
	put_text(names, name);
}

static int entry_order(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return compare_numbers(a->address, b->address) ?: compare_numbers(a->rank, b->rank);
}

struct kallsyms *kallsyms_read(const char *path)
{
	struct kallsyms *kallsyms = NEW(struct kallsyms);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct buffer names = { 0 };
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0)
		parse_line(kallsyms, line, &names);

	kallsyms->names = (char *)names.data;
	sort_array(kallsyms->entries, kallsyms->entry_count, sizeof(*kallsyms->entries),
		   entry_order);
	return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;

	for (size_t i = 0; i < kallsyms->part_count; i++)
		free(kallsyms->parts[i].module);
	free(kallsyms->parts);
	free(kallsyms->entries);
	free(kallsyms->names);
	free(kallsyms);
}

const char *kallsyms_find(const struct kallsyms *kallsyms, const struct kernel_part *part,
			  uint64_t address, uint64_t *start, uint64_t *end)
{
	size_t low = 0, high = kallsyms->entry_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (kallsyms->entries[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || kallsyms->entries[low - 1].address < part->start || address >= part->end)
		return NULL;

	*start = kallsyms->entries[low - 1].address;
	*end = low < kallsyms->entry_count ? least(kallsyms->entries[low].address, part->end)
					   : part->end;
	return kallsyms->names + kallsyms->entries[low - 1].name;
}
