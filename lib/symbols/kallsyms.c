/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/kallsyms.h"

#include "lib/base/bytes.h"

#define READ_SIZE (64 * KIB)

/* The kernel writes every address at full width. */
#define ADDRESS_DIGITS 16
#define NAME_COLUMN (ADDRESS_DIGITS + sizeof(" t ") - 1)

struct kallsyms_entry {
	uint64_t address;
	uint32_t name;
	uint32_t rank; /* of the names of one address, the highest is used */
};

struct reader {
	struct kallsyms *kallsyms;
	struct buffer names;
	size_t sorted_count; /* this many of the first entries are in order */
	bool unsorted;
};

/* Parses "ffffffffc0a01000 t name\t[module]". For some 200,000 lines, strtoull is too slow. */
static bool parse_line(char *text, size_t length, struct kallsyms_line *line)
{
	char *tab;

	if (length <= NAME_COLUMN)
		return false;

	*line = (struct kallsyms_line){ .type = text[ADDRESS_DIGITS + 1],
					.name = text + NAME_COLUMN };
	for (int i = 0; i < ADDRESS_DIGITS; i++)
		line->address = line->address << 4 | (text[i] - (text[i] > '9' ? 'a' - 10 : '0'));

	text[length] = '\0';
	tab = text[length - 1] == ']' ? strrchr(text, '\t') : NULL;
	if (tab) {
		*tab = '\0';
		line->module = tab + 1;
	}
	return true;
}

void kallsyms_visit(const char *path, kallsyms_visitor *visit, void *context)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer unread = { 0 };
	struct kallsyms_line line;
	ssize_t size;

	while (fd >= 0 && (size = read(fd, buffer_reserve(&unread, READ_SIZE), READ_SIZE)) > 0) {
		char *text = (char *)unread.data;

		buffer_commit(&unread, size);
		for (char *end; (end = strchr(text, '\n')); text = end + 1)
			if (parse_line(text, end - text, &line) && !visit(&line, context))
				return;
		buffer_consume(&unread, text - (char *)unread.data);
	}
}

static struct kernel_part *part_named(struct kallsyms *kallsyms, const char *module)
{
	struct kernel_part *part;

	for (size_t i = kallsyms->part_count; i-- > 0;)
		if (streq(kallsyms->parts[i].module, module))
			return &kallsyms->parts[i];

	part = APPEND(kallsyms->parts, kallsyms->part_count);
	*part = (struct kernel_part){ xstrdup(module), UINT64_MAX, 0 };
	return part;
}

/* Generated code comes and goes between the modules and has no size, so its bounds are unknown. */
static bool is_generated(const char *module)
{
	return streq(module, "[bpf]") || startswith(module, "[__builtin__");
}

/* A module's last function has no known end, but the rest of its page is the module's. */
static void widen_module(struct kernel_part *part, uint64_t address)
{
	part->start = min(part->start, address);
	part->end = max(part->end, (address | (sysconf(_SC_PAGESIZE) - 1)) + 1);
}

static void bound_kernel(struct kallsyms *kallsyms, const struct kallsyms_line *line)
{
	if (streq(line->name, "_text") || streq(line->name, "_stext")) {
		struct kernel_part *part = part_named(kallsyms, NULL);

		part->start = min(part->start, line->address);
	} else if (streq(line->name, "_etext")) {
		part_named(kallsyms, NULL)->end = line->address;
	}
}

/* Names for one address come together, and only the best is kept. */
static void add_function(struct reader *reader, const struct kallsyms_line *line)
{
	struct kallsyms *kallsyms = reader->kallsyms;
	struct kallsyms_entry *last =
		kallsyms->entry_count ? &kallsyms->entries[kallsyms->entry_count - 1] : NULL;
	uint32_t underscores = 0, rank;

	while (line->name[underscores] == '_' && underscores < UINT8_MAX)
		underscores++;
	rank = 2 * (UINT8_MAX - underscores) + (line->type == 'T');
	if (last && last->address == line->address && last->rank > rank)
		return;

	reader->unsorted |= last && last->address > line->address;
	if (!last || last->address != line->address)
		last = APPEND(kallsyms->entries, kallsyms->entry_count);
	*last = (struct kallsyms_entry){ line->address, reader->names.size, rank };
	if (!reader->unsorted)
		reader->sorted_count = kallsyms->entry_count;
	put_text(&reader->names, line->name);
}

static bool take_line(const struct kallsyms_line *line, void *context)
{
	struct reader *reader = context;

	if (!line->address)
		return true;
	if (!line->module && line->name[0] == '_' && line->name[1] != '_')
		bound_kernel(reader->kallsyms, line);
	if (!kallsyms_is_code(line))
		return true;

	if (line->module && !is_generated(line->module))
		widen_module(part_named(reader->kallsyms, line->module), line->address);
	if (*line->name != '$' && !(*line->name == '_' && startswith(line->name, "__pfx_")))
		add_function(reader, line);
	return true;
}

static int entry_order(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return compare_numbers(a->address, b->address) ?: compare_numbers(a->rank, b->rank);
}

/* The kernel's own functions come in order, and on most machines lie below all the others. */
static void sort_entries(struct kallsyms *kallsyms, size_t sorted)
{
	struct kallsyms_entry *entries = kallsyms->entries;
	uint64_t lowest = UINT64_MAX;

	for (size_t i = sorted; i < kallsyms->entry_count; i++)
		lowest = min(lowest, entries[i].address);
	while (sorted && entries[sorted - 1].address >= lowest)
		sorted--;
	if (sorted < kallsyms->entry_count)
		sort_array(entries + sorted, kallsyms->entry_count - sorted, sizeof(*entries),
			   entry_order);
}

struct kallsyms *kallsyms_read(const char *path)
{
	struct reader reader = { .kallsyms = NEW(struct kallsyms) };

	kallsyms_visit(path, take_line, &reader);
	reader.kallsyms->names = (char *)reader.names.data;
	sort_entries(reader.kallsyms, reader.sorted_count);
	return reader.kallsyms;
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
	size_t next = FIRST_FROM(kallsyms->entries, kallsyms->entry_count, address + 1);

	if (!next || kallsyms->entries[next - 1].address < part->start || address >= part->end)
		return NULL;

	*start = kallsyms->entries[next - 1].address;
	*end = next < kallsyms->entry_count ? min(kallsyms->entries[next].address, part->end)
					    : part->end;
	return kallsyms->names + kallsyms->entries[next - 1].name;
}
