/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/go_lines.h"

#include "lib/base/files.h"
#include "lib/locate/locate.h"
#include "lib/profile/offsets.h"
#include "lib/profile/selection.h"
#include "lib/symbols/go_table.h"
#include "lib/worker/worker_program.h"

#define WORKER_MEMORY (1 * GIB)
#define WORKER_CPU_SECONDS 5
#define ANSWER_LIMIT (32 * MIB) /* for all files together */

static void put_position(struct buffer *answer, uint64_t offset, const struct line_frame *frames,
			 size_t count)
{
	put_number(answer, offset);
	put_number(answer, count);
	for (size_t i = 0; i < count; i++) {
		put_text(answer, frames[i].function ?: "");
		put_text(answer, frames[i].file ?: "");
		put_number(answer, frames[i].line);
		put_number(answer, frames[i].function_line);
		put_number(answer, frames[i].wrapper);
	}
}

static char *take_optional_text(struct cursor *answer)
{
	const char *text = take_text(answer);

	return *text ? xstrdup(text) : NULL;
}

static void take_positions(struct cursor answer, struct binary *binary)
{
	while (answer.left) {
		uint64_t offset = take_number(&answer), count = take_number(&answer);
		struct position *position;

		if (!count || count > min(MAX_LINE_FRAMES, answer.left) ||
		    binary_position_at(binary, offset))
			return;
		position = dict_put(&binary->positions, &offset);
		position->frames = allocate(count, sizeof(*position->frames));
		while (position->count < count) {
			struct position_frame *frame = &position->frames[position->count++];

			frame->function = take_optional_text(&answer);
			frame->file = take_optional_text(&answer);
			frame->line = take_number(&answer);
			frame->function_line = take_number(&answer);
			frame->wrapper = take_number(&answer);
		}
	}
}

/* The input is a file, the fingerprint that it must have, and pairs of an offset and its address.
 */
static int read_go_lines(struct cursor input)
{
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	CLEANUP(go_table_free) struct go_table *table = NULL;
	AUTO_BUFFER struct buffer answer = { 0 };

	if (elf_file_open(take_descriptor(&input), &file) < 0 ||
	    elf_file_fingerprint(file) != take_number(&input))
		return 0;

	table = go_table_open(file);
	while (table && input.left) {
		struct line_frame frames[MAX_LINE_FRAMES];
		uint64_t offset = take_number(&input);
		size_t count = go_lines_at(table, take_number(&input), frames);

		if (count)
			put_position(&answer, offset, frames, count);
	}
	return write_all(WORKER_FD, answer.data, answer.size);
}

WORKER_PROGRAM(lines_reader, read_go_lines, WORKER_MEMORY, WORKER_CPU_SECONDS);

static int open_through_a_process(const struct profile *profile, uint32_t number)
{
	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct mapping_key, mapping, &process->mappings) {
			struct mapping_process mapper = { .pid = process->key.pid,
							  .start = mapping->start,
							  .end = mapping->end,
							  .uid = process->uid,
							  .gid = OWNER_NONE };
			int fd = mapping->binary != number
					 ? -1
					 : locate_again(dict_row(&profile->binaries, number),
							&mapper);

			if (fd >= 0)
				return fd;
		}
	}
	return -1;
}

static void read_binary(const struct profile *profile, uint32_t number,
			const struct offsets *offsets, struct buffer *answer)
{
	const struct binary *binary = dict_row(&profile->binaries, number);
	AUTO_CLOSE int fd = open_through_a_process(profile, number);
	AUTO_BUFFER struct buffer input = { 0 }, positions = { 0 };
	uint64_t address;

	if (fd < 0)
		return;

	put_descriptor(&input, fd);
	put_number(&input, binary->fingerprint);
	for (size_t i = 0; i < offsets->count; i++)
		if (binary_address_of(binary, offsets->items[i], &address))
			put_numbers(&input, (uint64_t[]){ offsets->items[i], address }, 2);
	if (worker_program_run(&lines_reader, &input, &positions, ANSWER_LIMIT - answer->size) < 0)
		return;

	put_bytes(answer, &binary->key, sizeof(binary->key));
	put_number(answer, positions.size);
	put_bytes(answer, positions.data, positions.size);
}

bool go_lines_wanted(const struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++)
		FOR_EACH(const struct binary, binary, &profiles->items[i]->binaries)
			if (binary_seems_go(binary))
				return true;
	return false;
}

int go_lines_read(void *context, struct buffer *answer)
{
	struct selection selection = { .parts = *(struct profiles *)context };
	CLEANUP(offsets_free) struct offsets *offsets = NULL;
	const struct dict *binaries;

	selection_sum(&selection);
	offsets = profile_offsets(selection.sum);
	binaries = &selection.sum->binaries;
	for (uint32_t i = 0; i < binaries->count && answer->size < ANSWER_LIMIT; i++)
		if (binary_seems_go(dict_row(binaries, i)))
			read_binary(selection.sum, i, &offsets[i], answer);
	return 0;
}

void go_lines_apply(struct profile *profile, const struct buffer *bytes)
{
	struct cursor answer = cursor_over(bytes->data, bytes->size);

	for (const uint8_t *key; (key = take_bytes(&answer, sizeof(struct digest)));) {
		struct binary *binary = dict_get(&profile->binaries, key);
		struct cursor positions = take_cursor(&answer, take_number(&answer));

		if (binary)
			take_positions(positions, binary);
	}
}
