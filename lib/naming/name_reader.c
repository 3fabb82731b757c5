/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/name_reader.h"

#include "lib/base/files.h"
#include "lib/naming/jit_question.h"
#include "lib/symbols/archive.h"
#include "lib/symbols/functions.h"
#include "lib/worker/worker_program.h"

#define WORKER_MEMORY (1 * GIB)
#define WORKER_CPU_SECONDS 120

static struct elf_file *choose_debug_file(const struct name_request *request,
					  const struct elf_file *file)
{
	for (int place = 0; place < DEBUG_PLACES && !file->has_symtab; place++) {
		CLEANUP(elf_file_free) struct elf_file *debug = NULL;

		if (request->debug_fds[place] >= 0 &&
		    elf_file_open(request->debug_fds[place], &debug) == 0 && debug->has_symtab &&
		    debug_file_matches(debug, file))
			return TAKE(debug);
	}
	return NULL;
}

static void identify(const struct elf_file *file, uint64_t fingerprint, struct binary *identity)
{
	fill_text(identity->build_id, sizeof(identity->build_id), file->build_id);
	identity->fingerprint = fingerprint ?: elf_file_fingerprint(file);
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		binary_add_segment(identity, &(struct segment){ segment->offset, segment->address,
								segment->size });
	}
}

/* `start` is where the ELF file begins in the requested one. */
static void read_functions(const struct name_request *request, const struct elf_file *file,
			   uint64_t start, struct binary *contents)
{
	CLEANUP(elf_file_free) struct elf_file *debug = choose_debug_file(request, file);
	struct segment segments[ELF_MAX_SEGMENTS];
	struct binary layout = { .segments = segments, .segment_count = file->segment_count };
	AUTO_FUNCTIONS struct functions found = { 0 };
	struct offsets addresses;
	uint64_t offset;

	for (size_t i = 0; i < file->segment_count; i++)
		segments[i] = (struct segment){ start + file->segments[i].offset,
						file->segments[i].address, file->segments[i].size };
	addresses = offsets_to_addresses(&request->wanted, &layout);
	if (request->kind == NAME_REQUEST_WHOLE_FILE)
		found = functions_list(file, debug);
	else if (addresses.count)
		found = functions_find(file, debug, addresses.items, addresses.count);

	for (size_t i = 0; i < found.count; i++)
		if (binary_offset_of(&layout, found.items[i].address, &offset))
			binary_add_symbol(contents, offset, found.items[i].size,
					  found.items[i].name);
	free(addresses.items);
}

static void read_members(const struct name_request *request, struct file_names *names)
{
	AUTO_MEMBERS struct members members = archive_members(request->fd);
	struct digest all = { 0 };

	for (size_t i = 0; i < members.count; i++) {
		struct member *member = &members.items[i];
		CLEANUP(elf_file_free) struct elf_file *file = NULL;
		struct named_member *named;

		if (elf_file_open_within(request->fd, member->offset, member->size, &file) < 0 ||
		    !file->has_code)
			continue;

		named = APPEND(names->members, names->member_count);
		*named = (struct named_member){ member->offset, member->size,
						.identity.path = TAKE(member->name) };
		identify(file, 0, &named->identity);
		read_functions(request, file, member->offset, &names->contents);
		digest_bytes(&all, (uint64_t[]){ named->offset, named->identity.fingerprint },
			     2 * sizeof(uint64_t));
	}
	names->contents.fingerprint = names->contents.fingerprint ?: all.low;
}

static void read_elf(const struct name_request *request, struct file_names *names)
{
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	struct binary *contents = &names->contents;
	const char *expected = request->build_id;

	if (elf_file_open(request->fd, &file) < 0) {
		if (!*expected)
			read_members(request, names);
		return;
	}
	if (!file->has_code || (*expected && !build_id_completes(file->build_id, expected)))
		return;

	/* Skip a BOLT output newer than the recording: another with its build id may have run. */
	if (request->newer && file->rewritten)
		return;

	identify(file, request->fingerprint, contents);
	names->debuglink = xstrdup(file->debuglink);
	names->unfinished =
		request->may_ask_again && !file->has_symtab && (*file->build_id || file->debuglink);
	if (!names->unfinished || request->kind == NAME_REQUEST_WHOLE_FILE)
		read_functions(request, file, 0, contents);

	/* A launcher may have a zip appended. A build id says nothing about what that holds. */
	if (!request->newer)
		read_members(request, names);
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

static bool needs_parsing(const struct name_request *request)
{
	return request->fd >= 0 && request->kind != NAME_REQUEST_KNOWN;
}

static int report_request(struct name_request *request, size_t index)
{
	AUTO_FILE_NAMES struct file_names names = { .stamp = request->stamp };
	AUTO_BUFFER struct buffer fields = { 0 };
	int r = name_reader_announce(index);

	if (r < 0)
		return r;
	if (request->fd < 0)
		return send_message(MESSAGE_UNOPENED, &fields);

	if (request->kind == NAME_REQUEST_JIT) {
		jit_question_answer(request->question, take_fd(&request->fd), &fields);
		return send_message(MESSAGE_NAMES, &fields);
	}

	if (needs_parsing(request))
		read_elf(request, &names);
	put_file_names(&fields, &names);
	return send_message(MESSAGE_NAMES, &fields);
}

static void put_request(struct buffer *input, const struct name_request *request)
{
	put_number(input, request->kind);
	put_descriptor(input, request->fd);
	for (int place = 0; place < DEBUG_PLACES; place++)
		put_descriptor(input, request->debug_fds[place]);
	put_text(input, request->build_id);
	put_number(input, request->stamp);
	put_number(input, request->fingerprint);
	put_number(input, request->may_ask_again);
	put_number(input, request->newer);
	put_number(input, request->question.left);
	put_bytes(input, request->question.next, request->question.left);
	put_number(input, request->wanted.count);
	for (size_t i = 0; i < request->wanted.count; i++)
		put_number(input, request->wanted.items[i]);
}

static void take_request(struct cursor *input, struct name_request *request)
{
	request->kind = take_number(input);
	request->fd = take_descriptor(input);
	for (int place = 0; place < DEBUG_PLACES; place++)
		request->debug_fds[place] = take_descriptor(input);
	request->build_id = take_text(input);
	request->stamp = take_number(input);
	request->fingerprint = take_number(input);
	request->may_ask_again = take_number(input);
	request->newer = take_number(input);
	request->question = take_cursor(input, take_number(input));
	for (uint64_t count = take_number(input); count > 0 && input->left; count--)
		*APPEND(request->wanted.items, request->wanted.count) = take_number(input);
}

void name_request_clear(struct name_request *request)
{
	close_descriptor(&request->fd);
	for (int place = 0; place < DEBUG_PLACES; place++)
		close_descriptor(&request->debug_fds[place]);
	free(TAKE(request->wanted.items));
}

static int read_names(struct cursor input)
{
	for (size_t index = 0; input.left; index++) {
		AUTO_NAME_REQUEST struct name_request request = { 0 };
		int r;

		take_request(&input, &request);
		r = report_request(&request, index);
		if (r < 0)
			return r;
	}
	return 0;
}

WORKER_PROGRAM(names_reader, read_names, WORKER_MEMORY, WORKER_CPU_SECONDS);

/* Skips the exec, which is most of a worker's cost, if there is nothing to parse. */
int name_reader_report(const struct name_request *requests, size_t count)
{
	AUTO_BUFFER struct buffer input = { 0 };
	bool parses = false;
	int r = send_message(MESSAGE_STARTING, &(struct buffer){ 0 });

	if (r < 0)
		return r;

	for (size_t i = 0; i < count; i++) {
		put_request(&input, &requests[i]);
		parses |= needs_parsing(&requests[i]);
	}
	if (parses)
		return worker_program_exec(&names_reader, &input);
	return read_names(cursor_over(input.data, input.size));
}

int name_reader_read(const struct name_request *request, struct buffer *names, size_t limit)
{
	static const uint8_t before_names[] = { MESSAGE_TRYING, 0, MESSAGE_NAMES };
	AUTO_BUFFER struct buffer input = { 0 };
	int r;

	put_request(&input, request);
	r = worker_program_run(&names_reader, &input, names, limit);
	buffer_consume(names, min(sizeof(before_names), names->size));
	return r;
}

/* The vDSO gets no stamp: its descriptor is a new copy each time, yet it never changes. */
struct name_request name_request_of(const struct binary *binary, int fd)
{
	struct name_request request = { .fd = fd, .build_id = binary->build_id };
	struct stat status;

	memset(request.debug_fds, -1, sizeof(request.debug_fds));
	if (fd >= 0 && !streq(binary->path, VDSO_PATH) && fstat(fd, &status) == 0)
		request.stamp = nanoseconds_of(status.st_ctim) + status.st_size;
	return request;
}

bool name_request_open_debug_files(struct name_request *request, const struct binary *binary,
				   uint64_t recorded_at, const struct file_names *identity)
{
	bool found = false;

	for (int place = 0; place < DEBUG_PLACES; place++) {
		AUTO_FREE char *path = debug_file_path(
			place, binary->path, identity->contents.build_id, identity->debuglink);

		if (path)
			request->debug_fds[place] =
				locate_debug_file(binary, request->fd, recorded_at, path);
		found |= request->debug_fds[place] >= 0;
	}
	return found;
}
