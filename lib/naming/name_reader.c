/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/name_reader.h"

#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/symbols/functions.h"
#include "lib/symbols/jit_map.h"
#include "lib/worker/worker_program.h"

#define WORKER_MEMORY (1 * GIB)
#define WORKER_CPU_SECONDS 120

static struct elf_file *choose_debug_file(const struct subject *subject,
					  const struct elf_file *file)
{
	for (int place = 0; place < DEBUG_PLACES && !file->has_symtab; place++) {
		CLEANUP(elf_file_free) struct elf_file *debug = NULL;

		if (subject->debug_fds[place] >= 0 &&
		    elf_file_open(subject->debug_fds[place], &debug) == 0 && debug->has_symtab &&
		    debug_file_matches(debug, file))
			return TAKE(debug);
	}
	return NULL;
}

static void read_functions(const struct subject *subject, const struct elf_file *file,
			   struct binary *contents)
{
	CLEANUP(elf_file_free) struct elf_file *debug = choose_debug_file(subject, file);
	struct offsets addresses = offsets_to_addresses(&subject->wanted, contents);
	AUTO_FUNCTIONS struct functions found =
		subject->kind == SUBJECT_WHOLE_FILE
			? functions_list(file, debug)
			: functions_find(file, debug, addresses.items, addresses.count);
	uint64_t offset;

	for (size_t i = 0; i < found.count; i++)
		if (binary_offset_of(contents, found.items[i].address, &offset))
			binary_add_symbol(contents, offset, found.items[i].size,
					  found.items[i].name);
	free(addresses.items);
}

static void read_elf(const struct subject *subject, struct file_names *reading)
{
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	struct binary *contents = &reading->contents;
	const char *expected = subject->build_id;

	if (elf_file_open(subject->fd, &file) < 0 || !file->has_code ||
	    (*expected && !build_id_completes(file->build_id, expected)))
		return;

	/* BOLT's outputs share a build id, so another one may have stood at this path. */
	if (subject->newer && file->rewritten)
		return;

	fill_text(contents->build_id, sizeof(contents->build_id), file->build_id);
	contents->fingerprint = subject->fingerprint ?: elf_file_fingerprint(file);
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		binary_add_segment(contents, &(struct segment){ segment->offset, segment->address,
								segment->size });
	}

	reading->debuglink = xstrdup(file->debuglink);
	reading->unfinished =
		subject->may_ask_again && !file->has_symtab && (*file->build_id || file->debuglink);
	if (!reading->unfinished || subject->kind == SUBJECT_WHOLE_FILE)
		read_functions(subject, file, contents);
}

static void read_jit_map(const struct subject *subject, struct file_names *reading)
{
	AUTO_FUNCTIONS struct functions found = jit_map_find(
		subject->fd, subject->wanted.items, subject->wanted.count, &reading->stamp);

	for (size_t i = 0; i < found.count; i++)
		binary_add_symbol(&reading->contents, found.items[i].address, found.items[i].size,
				  found.items[i].name);
}

static int send_message(enum message message, const struct buffer *fields)
{
	int r = write_all(WORKER_FD, &(uint8_t){ message }, 1);

	return r < 0 ? r : write_all(WORKER_FD, fields->data, fields->size);
}

int name_reader_announce(size_t index)
{
	AUTO_BUFFER struct buffer fields = { 0 };

	put_number(&fields, index);
	return send_message(MESSAGE_TRYING, &fields);
}

static bool needs_parsing(const struct subject *subject)
{
	return subject->fd >= 0 && subject->kind != SUBJECT_KNOWN;
}

static void read_subject(const struct subject *subject, struct buffer *fields)
{
	AUTO_READING struct file_names reading = { .stamp = subject->stamp };

	if (subject->kind == SUBJECT_JIT_MAP)
		read_jit_map(subject, &reading);
	else if (needs_parsing(subject))
		read_elf(subject, &reading);
	put_reading(fields, &reading);
}

static int report_subject(const struct subject *subject, size_t index)
{
	AUTO_BUFFER struct buffer fields = { 0 };
	int r = name_reader_announce(index);

	if (r < 0)
		return r;
	if (subject->fd < 0)
		return send_message(MESSAGE_UNOPENED, &fields);

	read_subject(subject, &fields);
	return send_message(MESSAGE_READING, &fields);
}

static void put_subject(struct buffer *input, const struct subject *subject)
{
	put_number(input, subject->kind);
	put_descriptor(input, subject->fd);
	for (int place = 0; place < DEBUG_PLACES; place++)
		put_descriptor(input, subject->debug_fds[place]);
	put_text(input, subject->build_id);
	put_number(input, subject->stamp);
	put_number(input, subject->fingerprint);
	put_number(input, subject->may_ask_again);
	put_number(input, subject->newer);
	put_number(input, subject->wanted.count);
	for (size_t i = 0; i < subject->wanted.count; i++)
		put_number(input, subject->wanted.items[i]);
}

static void take_subject(struct cursor *input, struct subject *subject)
{
	subject->kind = take_number(input);
	subject->fd = take_descriptor(input);
	for (int place = 0; place < DEBUG_PLACES; place++)
		subject->debug_fds[place] = take_descriptor(input);
	subject->build_id = take_text(input);
	subject->stamp = take_number(input);
	subject->fingerprint = take_number(input);
	subject->may_ask_again = take_number(input);
	subject->newer = take_number(input);
	for (uint64_t count = take_number(input); count > 0 && input->left; count--)
		*APPEND(subject->wanted.items, subject->wanted.count) = take_number(input);
}

void subject_clear(struct subject *subject)
{
	close_descriptor(&subject->fd);
	for (int place = 0; place < DEBUG_PLACES; place++)
		close_descriptor(&subject->debug_fds[place]);
	free(TAKE(subject->wanted.items));
}

static int read_names(struct cursor input)
{
	for (size_t index = 0; input.left; index++) {
		AUTO_SUBJECT struct subject subject = { 0 };
		int r;

		take_subject(&input, &subject);
		r = report_subject(&subject, index);
		if (r < 0)
			return r;
	}
	return 0;
}

static int read_one_file(struct cursor input)
{
	AUTO_SUBJECT struct subject subject = { 0 };
	AUTO_BUFFER struct buffer fields = { 0 };

	take_subject(&input, &subject);
	read_subject(&subject, &fields);
	return write_all(WORKER_FD, fields.data, fields.size);
}

WORKER_PROGRAM(names_reader, read_names, WORKER_MEMORY, WORKER_CPU_SECONDS);
WORKER_PROGRAM(file_reader, read_one_file, WORKER_MEMORY, WORKER_CPU_SECONDS);

/* An exec is most of a worker's cost, and none is needed to say that there is nothing to parse. */
int name_reader_report(const struct subject *subjects, size_t count)
{
	AUTO_BUFFER struct buffer input = { 0 };
	bool parses = false;

	for (size_t i = 0; i < count; i++) {
		put_subject(&input, &subjects[i]);
		parses |= needs_parsing(&subjects[i]);
	}
	if (parses)
		return worker_program_exec(&names_reader, &input);
	return read_names(cursor_over(input.data, input.size));
}

int name_reader_read(const struct subject *subject, struct buffer *reading, size_t limit)
{
	AUTO_BUFFER struct buffer input = { 0 };

	put_subject(&input, subject);
	return worker_program_run(&file_reader, &input, reading, limit);
}

/* The vDSO is a new copy each time, and never changes. */
struct subject subject_of(const struct binary *binary, int fd)
{
	struct subject subject = { .fd = fd, .build_id = binary->build_id };
	struct stat status;

	memset(subject.debug_fds, -1, sizeof(subject.debug_fds));
	if (fd >= 0 && !streq(binary->path, VDSO_PATH) && fstat(fd, &status) == 0)
		subject.stamp =
			status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec + status.st_size;
	return subject;
}

bool subject_open_debug_files(struct subject *subject, const struct binary *binary,
			      uint64_t recorded_at, const struct file_names *identity)
{
	bool found = false;

	for (int place = 0; place < DEBUG_PLACES; place++) {
		AUTO_FREE char *path = debug_file_path(
			place, binary->path, identity->contents.build_id, identity->debuglink);

		if (path)
			subject->debug_fds[place] =
				locate_debug_file(binary, subject->fd, recorded_at, path);
		found |= subject->debug_fds[place] >= 0;
	}
	return found;
}
