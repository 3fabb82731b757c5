/* SPDX-License-Identifier: BSD-2-Clause */
/* The layout is that of pcHeader, _func and inlinedCall in Go's package runtime. */
#include "lib/symbols/go_table.h"

#include "lib/symbols/go_module.h"

#define MAX_NAME_LENGTH 4096
#define NO_OFFSET UINT32_MAX

#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2

/* A function's record ends with two lists of offsets. These are the entries for inlined calls. */
#define RUNS_OF_INLINING 2
#define DATA_OF_INLINING 3

#define CALL_SIZE_1_18 20
#define CALL_SIZE_1_20 16

struct go_table {
	const struct elf_file *file;
	struct go_module module;
	bool has_start_lines; /* the format is that of Go 1.20 */
	uint8_t instruction_size;
	uint8_t wrapper_kind;
	size_t count;
	struct cursor names, unit_files, file_names, changes, records;
};

/* The records begin with an index of these. One more entry gives the end of the code. */
struct index_entry {
	uint32_t address;
	uint32_t record;
};

struct record {
	uint64_t address;
	uint64_t limit;
	uint32_t name, frame_sizes, files, lines, inlining; /* offsets into parts of the table */
	uint32_t first_file;
	uint32_t start_line;
	uint32_t calls; /* the offset of the tree of inlined calls */
	uint8_t kind;
	uint8_t flags;
};

struct inlined_call {
	uint32_t name;
	uint32_t site; /* the offset in the function of an instruction that has the call's line */
	uint32_t start_line;
	uint8_t kind;
};

static struct cursor from(struct cursor part, uint64_t offset)
{
	take_bytes(&part, offset);
	return part;
}

static const char *text_at(struct cursor part, uint64_t offset)
{
	part = from(part, offset);
	return part.left && memchr(part.next, 0, min(part.left, MAX_NAME_LENGTH + 1))
		       ? (const char *)part.next
		       : NULL;
}

static uint32_t entry_of(struct cursor list, uint64_t index, uint32_t absent)
{
	list = from(list, index * sizeof(uint32_t));
	return list.left >= sizeof(uint32_t) ? take_u32(&list) : absent;
}

static struct index_entry index_entry(const struct go_table *table, size_t number)
{
	struct index_entry entry;

	memcpy(&entry, table->records.next + number * sizeof(entry), sizeof(entry));
	return entry;
}

static bool read_record(const struct go_table *table, size_t number, struct record *record)
{
	struct cursor fields, runs, data;
	uint64_t runs_count;

	if (number >= table->count)
		return false;

	record->address = table->module.text + index_entry(table, number).address;
	record->limit = table->module.text + index_entry(table, number + 1).address;
	fields = from(table->records, index_entry(table, number).record);
	take_u32(&fields); /* skips the address */
	record->name = take_u32(&fields);
	take_u64(&fields); /* skips the size of the arguments, and the place of deferred calls */
	record->frame_sizes = take_u32(&fields);
	record->files = take_u32(&fields);
	record->lines = take_u32(&fields);
	runs_count = take_u32(&fields);
	record->first_file = take_u32(&fields);
	record->start_line = table->has_start_lines ? take_u32(&fields) : 0;
	record->kind = take_u8(&fields);
	record->flags = take_u8(&fields);
	take_u8(&fields); /* skips padding */

	data.left = take_u8(&fields) * sizeof(uint32_t);
	runs = take_cursor(&fields, runs_count * sizeof(uint32_t));
	data = take_cursor(&fields, data.left);
	record->inlining = entry_of(runs, RUNS_OF_INLINING, 0);
	record->calls = entry_of(data, DATA_OF_INLINING, NO_OFFSET);
	return !fields.overrun;
}

static bool read_header(struct go_table *table)
{
	struct cursor whole = table->module.table, header = whole;
	struct cursor *parts[] = { &table->names, &table->unit_files, &table->file_names,
				   &table->changes, &table->records };

	table->has_start_lines = take_u32(&header) == GO_FORMAT_1_20;
	take_u16(&header); /* skips padding */
	table->instruction_size = take_u8(&header);
	take_u8(&header); /* skips the size of a pointer */
	table->count = take_u64(&header);
	take_bytes(&header, 2 * sizeof(uint64_t)); /* skips the count of files, and an address */
	for (size_t i = 0; i < LENGTH(parts); i++)
		*parts[i] = from(whole, take_u64(&header));
	return !header.overrun && table->count < table->records.left / sizeof(struct index_entry);
}

/* Functions that ascend within the file's code bound the work that a table can ask for. */
static bool has_sound_index(const struct go_table *table)
{
	uint64_t end = table->module.text + index_entry(table, table->count).address;
	bool inside = false;

	for (size_t i = 0; i < table->count; i++)
		if (index_entry(table, i).address > index_entry(table, i + 1).address)
			return false;
	for (size_t i = 0; i < table->file->segment_count; i++) {
		const struct elf_segment *segment = &table->file->segments[i];

		inside |= segment->address <= table->module.text && table->module.text <= end &&
			  end - segment->address <= segment->size;
	}
	return inside;
}

/* The kinds of function are numbered anew in most releases, with that of wrappers always last. */
static uint8_t find_wrapper_kind(const struct go_table *table)
{
	struct record record;
	uint8_t highest = 1;

	for (size_t i = 0; i < table->count; i++)
		if (read_record(table, i, &record))
			highest = max(highest, record.kind);
	return highest;
}

struct go_table *go_table_open(const struct elf_file *file)
{
	CLEANUP(go_table_free) struct go_table *table = NEW(struct go_table);

	table->file = file;
	if (!go_module_find(file, &table->module) || !read_header(table) || !has_sound_index(table))
		return NULL;
	table->wrapper_kind = find_wrapper_kind(table);
	return TAKE(table);
}

void go_table_free(struct go_table *table)
{
	free(table);
}

static struct go_runs runs_at(const struct go_table *table, const struct record *record,
			      uint32_t offset)
{
	return (struct go_runs){
		.start = record->address,
		.end = record->address,
		.value = -1,
		.limit = record->limit,
		.instruction_size = table->instruction_size,
		.changes = offset ? from(table->changes, offset) : cursor_over(NULL, 0),
	};
}

/* A run is a zigzag-coded change of the value, and a length. No change, but the first, ends them.
 */
bool go_next_run(struct go_runs *runs)
{
	uint32_t change = take_number(&runs->changes);
	uint64_t length = (uint64_t)(uint32_t)take_number(&runs->changes) * runs->instruction_size;

	if ((!change && runs->end != runs->start) || !length || length > runs->limit - runs->end)
		return false;

	runs->value = (int32_t)((uint32_t)runs->value + (-(change & 1) ^ change >> 1));
	runs->start = runs->end;
	runs->end += length;
	return true;
}

/* Gives -1 where the value is unknown. */
static int32_t value_at(const struct go_table *table, const struct record *record, uint32_t offset,
			uint64_t address)
{
	for (struct go_runs runs = runs_at(table, record, offset); go_next_run(&runs);)
		if (address < runs.end)
			return runs.value;
	return -1;
}

size_t go_function_count(const struct go_table *table)
{
	return table->count;
}

/* The runs end before the padding. C code that Go's linker has taken in has none. */
static uint64_t end_of(struct go_runs runs)
{
	while (go_next_run(&runs))
		continue;
	return runs.end > runs.start ? runs.end : runs.limit;
}

bool go_function_numbered(const struct go_table *table, size_t number, struct go_function *result)
{
	struct record record;

	if (!read_record(table, number, &record))
		return false;

	*result = (struct go_function){
		.address = record.address,
		.name = text_at(table->names, record.name),
		.outermost = record.flags & FLAG_TOP_FRAME,
		.switches_stacks = record.flags & FLAG_SP_WRITE,
		.frame_sizes = runs_at(table, &record, record.frame_sizes),
	};
	result->size = end_of(result->frame_sizes) - record.address;
	return result->name && result->size;
}

/* Gives the number of the last function that starts at or before the address, or the count. */
static size_t number_at(const struct go_table *table, uint64_t address)
{
	size_t low = 0, high = table->count + 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->module.text + index_entry(table, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? low - 1 : table->count;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *result)
{
	return go_function_numbered(table, number_at(table, address), result) &&
	       address - result->address < result->size;
}

static bool read_call(const struct go_table *table, struct cursor tree, int32_t number,
		      struct inlined_call *call)
{
	size_t size = table->has_start_lines ? CALL_SIZE_1_20 : CALL_SIZE_1_18;
	struct cursor fields = from(tree, (uint64_t)number * size);

	if (table->has_start_lines) {
		call->kind = take_u32(&fields);
	} else {
		call->kind = take_u32(&fields) >> 16; /* it follows the number of the parent */
		take_u64(&fields);                    /* skips the file and the line */
	}
	call->name = take_u32(&fields);
	call->site = take_u32(&fields);
	call->start_line = table->has_start_lines ? take_u32(&fields) : 0;
	return !fields.overrun;
}

static struct line_frame line_at(const struct go_table *table, const struct record *record,
				 uint64_t address)
{
	int32_t file = value_at(table, record, record->files, address);
	int32_t line = value_at(table, record, record->lines, address);
	uint32_t name = file < 0 ? NO_OFFSET
				 : entry_of(table->unit_files, (uint64_t)record->first_file + file,
					    NO_OFFSET);

	return (struct line_frame){ .file = text_at(table->file_names, name),
				    .line = line < 0 ? 0 : line };
}

/* The instructions that make a function's frame have the line of its declaration. */
static uint32_t start_line_of(const struct go_table *table, const struct record *record)
{
	if (table->has_start_lines)
		return record->start_line;

	for (struct go_runs runs = runs_at(table, record, record->frame_sizes); go_next_run(&runs);)
		if (runs.value > 0)
			return line_at(table, record, record->address).line;
	return 0;
}

size_t go_lines_at(const struct go_table *table, uint64_t address,
		   struct line_frame frames[MAX_LINE_FRAMES])
{
	struct cursor tree = { 0 };
	struct record record;
	size_t count = 0;

	if (!read_record(table, number_at(table, address), &record) ||
	    !line_at(table, &record, address).file)
		return 0;
	if (record.calls != NO_OFFSET)
		tree = go_bytes_at(table->file, table->module.data + record.calls);

	while (count < MAX_LINE_FRAMES) {
		int32_t number = value_at(table, &record, record.inlining, address);
		struct line_frame *frame = &frames[count++];
		struct inlined_call call = { .name = record.name, .kind = record.kind };

		*frame = line_at(table, &record, address);
		if (number >= 0 && !read_call(table, tree, number, &call))
			return 0;
		frame->function = text_at(table->names, call.name);
		frame->function_line = number < 0 ? start_line_of(table, &record) : call.start_line;
		frame->wrapper = call.kind == table->wrapper_kind;
		if (number < 0)
			return count;
		address = record.address + call.site;
	}
	return 0;
}
