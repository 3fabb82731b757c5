/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stripped file's .debug_frame is in its debug file. The program can open nothing, and the forked
 * worker parses nothing. So the program says which debug file it would like, and is run again if
 * there is one.
 */
#include "lib/unwind/table_maker.h"

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/symbols/archive.h"
#include "lib/symbols/go_table.h"
#include "lib/unwind/cfi.h"
#include "lib/unwind/undescribed.h"
#include "lib/worker/worker_program.h"

#define WORKER_MEMORY (2 * GIB)
#define WORKER_CPU_SECONDS 60
#define ANSWER_LIMIT (256 * MIB)

/* The start-up code that compilers add to every file is undescribed, and shorter than this. */
#define NOTABLE_GAP 256

struct request {
	int fd;
	int debug_fds[DEBUG_PLACES];
	const char *build_id; /* the one that the file must have; may be empty */
	bool newer;           /* the file was written after the recording that names it */
};

/* Returns whether a debug file might describe more. Go's own table says more than its DWARF. */
static bool read_rows(struct elf_file *file, const struct elf_file *frames_from,
		      struct unwind_rows *rows)
{
	CLEANUP(unwind_rows_free) struct unwind_rows *fallback = unwind_rows_new();
	bool is_go = go_built(file);
	AUTO_DEBUG_FRAME struct debug_frame more =
		is_go ? (struct debug_frame){ 0 } : debug_frame_read(frames_from->elf);
	uint64_t gap;

	undescribed_read(file, fallback);
	gap = cfi_read(file, &more, rows);
	unwind_rows_fill(rows, fallback);
	return gap > NOTABLE_GAP && !is_go && !file->has_dwarf;
}

struct open_members {
	struct members list;
	struct elf_file *files[MAX_MEMBERS];
};

/* They are all mapped before the descriptor is closed. */
static void open_members(int fd, struct open_members *members)
{
	members->list = archive_members(fd);
	for (size_t i = 0; i < members->list.count; i++)
		if (elf_file_open_within(fd, members->list.items[i].offset,
					 members->list.items[i].size, &members->files[i]) == 0)
			members->files[i]->fd = -1;
}

/* BPF knows only the mapped file, so an archive's table has the rows of all its members. */
static void read_members(struct open_members *members, struct unwind_rows *rows)
{
	for (size_t i = 0; i < members->list.count; i++) {
		CLEANUP(elf_file_free) struct elf_file *file = TAKE(members->files[i]);
		CLEANUP(unwind_rows_free) struct unwind_rows *own = unwind_rows_new();

		if (file)
			read_rows(file, file, own);
		unwind_rows_append(rows, own, members->list.items[i].offset,
				   members->list.items[i].size);
	}
	members_clear(&members->list);
}

static struct elf_file *open_debug_frames(const struct request *request,
					  const struct elf_file *file)
{
	for (int place = 0; place < DEBUG_PLACES; place++) {
		CLEANUP(elf_file_free) struct elf_file *debug = NULL;
		GElf_Shdr header;

		if (request->debug_fds[place] >= 0 &&
		    elf_file_open_unmapped(request->debug_fds[place], &debug) == 0 &&
		    (elf_file_section(debug, ".debug_frame", &header) ||
		     elf_file_section(debug, ".zdebug_frame", &header)) &&
		    debug_file_matches(debug, file))
			return TAKE(debug);
	}
	return NULL;
}

static bool is_requested(const struct request *request, const struct elf_file *file)
{
	if (*request->build_id && (!file || !build_id_completes(file->build_id, request->build_id)))
		return false;
	return !file || !request->newer || !file->rewritten;
}

static bool take_request(struct cursor input, struct request *request)
{
	bool has_debug_files = false;

	request->fd = take_descriptor(&input);
	for (int place = 0; place < DEBUG_PLACES; place++) {
		request->debug_fds[place] = take_descriptor(&input);
		has_debug_files |= request->debug_fds[place] >= 0;
	}
	request->build_id = take_text(&input);
	request->newer = take_number(&input);
	return has_debug_files;
}

/*
 * Answers with the build id and the debuglink of a wanted debug file, which may be empty, and then
 * the table. A file that is not ELF gets an empty table, which leaves its code to frame pointers.
 * There is no answer if the file is not the requested one, or if debug files add nothing.
 */
static int make_unwind_table(struct cursor input)
{
	CLEANUP(unwind_rows_free) struct unwind_rows *rows = unwind_rows_new();
	CLEANUP(elf_file_free) struct elf_file *file = NULL, *debug = NULL;
	AUTO_BUFFER struct buffer answer = { 0 };
	struct open_members members = { 0 };
	struct request request;
	bool has_debug_files = take_request(input, &request), wants_more;

	elf_file_open_unmapped(request.fd, &file);
	debug = file ? open_debug_frames(&request, file) : NULL;
	if (!is_requested(&request, file) || (has_debug_files && !debug))
		return 0;

	if (!request.newer)
		open_members(request.fd, &members);
	wants_more = file && read_rows(file, debug ?: file, rows);
	read_members(&members, rows);

	put_text(&answer, wants_more ? file->build_id : "");
	put_text(&answer, wants_more && file->debuglink ? file->debuglink : "");
	unwind_rows_pack(rows, &answer);
	return write_all(WORKER_FD, answer.data, answer.size);
}

WORKER_PROGRAM(table_maker, make_unwind_table, WORKER_MEMORY, WORKER_CPU_SECONDS);

/* The descriptors are closed here as soon as the program has them. */
static int run_program(struct request *request, struct buffer *answer)
{
	AUTO_BUFFER struct buffer input = { 0 };
	int fds[1 + DEBUG_PLACES] = { request->fd };

	memcpy(&fds[1], request->debug_fds, sizeof(request->debug_fds));
	for (size_t i = 0; i < LENGTH(fds); i++)
		put_descriptor(&input, fds[i]);
	put_text(&input, request->build_id);
	put_number(&input, request->newer);
	return worker_program_hand_over(&table_maker, &input, fds, LENGTH(fds), answer,
					ANSWER_LIMIT);
}

static bool is_same_version(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_ino == before->st_ino &&
	       nanoseconds_of(now.st_ctim) == nanoseconds_of(before->st_ctim);
}

/* Checks the names in the answer, since paths are made from them. */
static bool open_debug_files(const struct binary *binary, uint64_t recorded_at,
			     struct cursor answer, const struct stat *status,
			     struct request *request)
{
	const char *build_id = take_text(&answer), *debuglink = take_text(&answer);
	uint8_t bytes[ELF_BUILD_ID_MAX_SIZE];
	AUTO_CLOSE int fd = -1;
	bool found = false;

	if ((!*build_id && !*debuglink) || hex_decode(build_id, bytes, sizeof(bytes)) < 0 ||
	    strchr(debuglink, '/') || strlen(debuglink) > NAME_MAX)
		return false;

	fd = locate_binary(binary, recorded_at);
	if (!is_same_version(fd, status))
		return false;

	for (int place = 0; place < DEBUG_PLACES; place++) {
		AUTO_FREE char *path = debug_file_path(place, binary->path, build_id, debuglink);

		request->debug_fds[place] =
			path ? locate_debug_file(binary, fd, recorded_at, path) : -1;
		found |= request->debug_fds[place] >= 0;
	}
	request->fd = found ? take_fd(&fd) : -1;
	return found;
}

int table_make(const struct binary *binary, uint64_t recorded_at, int fd, struct buffer *table)
{
	AUTO_BUFFER struct buffer first = { 0 }, second = { 0 };
	struct request request = { fd, .build_id = binary->build_id };
	struct stat status = { 0 };
	struct cursor answer;
	int r;

	fstat(fd, &status);
	request.newer = *binary->path == '/' && nanoseconds_of(status.st_mtim) > recorded_at;
	memset(request.debug_fds, -1, sizeof(request.debug_fds));
	r = run_program(&request, &first);
	if (r < 0)
		return r;
	if (!first.size)
		return fail(-ESTALE, "it is not the file that was recorded");

	answer = cursor_over(first.data, first.size);
	if (open_debug_files(binary, recorded_at, answer, &status, &request) &&
	    run_program(&request, &second) == 0 && second.size)
		answer = cursor_over(second.data, second.size);

	take_text(&answer);
	take_text(&answer);
	put_bytes(table, answer.next, answer.left);
	return 0;
}
