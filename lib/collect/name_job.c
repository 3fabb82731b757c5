/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/name_job.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "lib/collect/locate.h"
#include "lib/collect/name_copies.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/functions.h"
#include "lib/symbols/jit_map.h"

#define WORKER_MEMORY (1 * GIB)
#define WORKER_CPU_SECONDS 120
#define JIT_MAP_LIMIT (256 * MIB)

/* A report is a run of these, each followed by its fields. */
enum message {
	MESSAGE_TRYING = 1, /* index */
	MESSAGE_READING,    /* as put_reading writes it */
	MESSAGE_UNOPENED,
};

/* One binary of the job, in the worker. */
struct subject {
	const struct binary *binary;
	const struct known_file *known; /* NULL unless the file is as it was then */
	struct offsets wanted;          /* the worker's exit frees them */
	uint64_t stamp;
	int fd;
	int debug_fds[DEBUG_PLACES];
	bool may_ask_again;
};

static int send_report(struct buffer *report)
{
	int r = write_all(WORKER_FD, report->data, report->size);

	buffer_consume(report, report->size);
	return r;
}

static int announce(struct buffer *report, size_t index)
{
	put_number(report, MESSAGE_TRYING);
	put_number(report, index);
	return send_report(report);
}

/* The vDSO is a new copy each time, and never changes. */
static uint64_t stamp_of(const struct binary *binary, const struct stat *status)
{
	if (same_text(binary->path, VDSO_PATH))
		return 0;
	return status->st_ctim.tv_sec * SECOND + status->st_ctim.tv_nsec + status->st_size;
}

static void open_debug_files(const struct name_job *job, struct subject *subject,
			     const struct reading *identity)
{
	for (int place = 0; place < DEBUG_PLACES; place++) {
		AUTO_FREE char *path =
			debug_file_path(place, subject->binary->path, identity->contents.build_id,
					identity->debuglink);

		if (path)
			subject->debug_fds[place] = locate_debug_file(subject->binary, subject->fd,
								      job->recorded_at, path);
	}
}

static void open_jit_map(const struct known_file *known, struct subject *subject)
{
	struct stat status;

	subject->fd = locate_jit_map(subject->binary);
	if (subject->fd < 0 || fstat(subject->fd, &status) < 0 ||
	    (uint64_t)status.st_size > JIT_MAP_LIMIT)
		close_descriptor(&subject->fd);
	else if (known && known->reading.stamp <= (uint64_t)status.st_size)
		subject->stamp = known->reading.stamp;
}

static void open_subject(const struct name_job *job, uint32_t number, struct subject *subject)
{
	const struct binary *binary = dict_row(&job->profile->binaries, number);
	const struct known_file *known = dict_get(job->cache, &binary->key);
	const struct offsets *offsets = &job->offsets[number];
	struct stat status;

	*subject = (struct subject){ .binary = binary, .wanted = *offsets };
	memset(subject->debug_fds, -1, sizeof(subject->debug_fds));
	if (same_text(binary->path, JIT_PATH)) {
		open_jit_map(known, subject);
		return;
	}

	subject->fd = locate_binary(binary, job->recorded_at);
	if (subject->fd < 0 || fstat(subject->fd, &status) < 0)
		return;

	subject->stamp = stamp_of(binary, &status);
	subject->known = known && known->reading.stamp == subject->stamp ? known : NULL;
	if (binary->origin.copied && !subject->known && !copy_is_faithful(binary, subject->fd)) {
		close_descriptor(&subject->fd);
		return;
	}

	subject->may_ask_again = !subject->known && job->progress[number] == PROGRESS_NONE;
	subject->wanted = (struct offsets){ 0 };
	for (size_t i = 0; i < offsets->count; i++)
		if (!subject->known || !known_file_answers(known, offsets->items[i]))
			*APPEND(subject->wanted.items, subject->wanted.count) = offsets->items[i];
	if (known && subject->wanted.count)
		open_debug_files(job, subject, &known->reading);
}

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
		functions_find(file, debug, addresses.items, addresses.count);
	uint64_t offset;

	for (size_t i = 0; i < found.count; i++)
		if (binary_offset_of(contents, found.items[i].address, &offset))
			binary_add_symbol(contents, offset, found.items[i].size,
					  found.items[i].name);
	free(addresses.items);
}

static void read_elf(const struct subject *subject, struct reading *reading)
{
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	struct binary *contents = &reading->contents;
	const char *expected = subject->binary->build_id;

	if ((subject->known && !subject->wanted.count) || elf_file_open(subject->fd, &file) < 0 ||
	    !file->has_code || (*expected && !build_id_completes(file->build_id, expected)))
		return;

	fill_text(contents->build_id, sizeof(contents->build_id), file->build_id);
	contents->fingerprint = subject->known ? subject->known->reading.contents.fingerprint
					       : elf_file_fingerprint(file);
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		binary_add_segment(contents, &(struct segment){ segment->offset, segment->address,
								segment->size });
	}

	reading->debuglink = copy_text(file->debuglink);
	reading->unfinished =
		subject->may_ask_again && !file->has_symtab && (*file->build_id || file->debuglink);
	if (!reading->unfinished)
		read_functions(subject, file, contents);
}

static void read_jit_map(const struct subject *subject, struct reading *reading)
{
	AUTO_FUNCTIONS struct functions found = jit_map_find(
		subject->fd, subject->wanted.items, subject->wanted.count, &reading->stamp);

	for (size_t i = 0; i < found.count; i++)
		binary_add_symbol(&reading->contents, found.items[i].address, found.items[i].size,
				  found.items[i].name);
}

static void put_reading(struct buffer *report, const struct reading *reading)
{
	const struct binary *contents = &reading->contents;

	put_number(report, reading->stamp);
	put_number(report, reading->unfinished);
	put_text(report, reading->debuglink ?: "");
	put_text(report, contents->build_id);
	put_number(report, contents->fingerprint);

	put_number(report, contents->segment_count);
	for (size_t i = 0; i < contents->segment_count; i++) {
		put_number(report, contents->segments[i].offset);
		put_number(report, contents->segments[i].address);
		put_number(report, contents->segments[i].size);
	}
	put_number(report, contents->symbol_count);
	for (size_t i = 0; i < contents->symbol_count; i++) {
		put_number(report, contents->symbols[i].offset);
		put_number(report, contents->symbols[i].size);
		put_text(report, contents->symbols[i].name);
	}
}

static void report_subject(struct buffer *report, const struct subject *subject)
{
	struct reading reading = { .stamp = subject->stamp };

	put_number(report, subject->fd < 0 ? MESSAGE_UNOPENED : MESSAGE_READING);
	if (subject->fd < 0)
		return;

	if (same_text(subject->binary->path, JIT_PATH))
		read_jit_map(subject, &reading);
	else
		read_elf(subject, &reading);
	put_reading(report, &reading);
	reading_clear(&reading);
}

int name_job_run(void *context)
{
	const struct name_job *job = context;
	AUTO_FREE struct subject *subjects = allocate(job->count, sizeof(*subjects));
	AUTO_BUFFER struct buffer report = { 0 };
	int r = 0;

	for (size_t i = 0; i < job->count && r >= 0; i++) {
		r = announce(&report, i);
		open_subject(job, job->binaries[i], &subjects[i]);
	}

	r = r ?: worker_confine(WORKER_MEMORY, WORKER_CPU_SECONDS, true);
	for (size_t i = 0; i < job->count && r >= 0; i++) {
		r = announce(&report, i);
		report_subject(&report, &subjects[i]);
	}

	return r ?: send_report(&report);
}

/* Symbols must ascend, or adding them could take quadratic time. */
static bool take_contents(struct cursor *report, struct binary *contents)
{
	uint64_t count = take_number(report);

	if (count > ELF_MAX_SEGMENTS)
		return false;
	while (count-- > 0) {
		struct segment segment;

		segment.offset = take_number(report);
		segment.address = take_number(report);
		segment.size = take_number(report);
		binary_add_segment(contents, &segment);
	}

	count = take_number(report);
	for (uint64_t last = 0; count-- > 0 && !report->overrun;) {
		uint64_t offset = take_number(report);
		uint64_t size = take_number(report);

		if (offset < last)
			return false;
		binary_add_symbol(contents, offset, size, take_text(report));
		last = offset;
	}
	return !report->overrun;
}

/* The build id and the debuglink become parts of paths, which the next worker opens. */
static bool take_reading(struct cursor *report, struct reading *reading)
{
	uint8_t bytes[BUILD_ID_MAX_SIZE];
	const char *debuglink, *build_id;

	reading->stamp = take_number(report);
	reading->unfinished = take_number(report);
	debuglink = take_text(report);
	build_id = take_text(report);
	reading->contents.fingerprint = take_number(report);
	if (strchr(debuglink, '/') || strlen(debuglink) > NAME_MAX ||
	    hex_decode(build_id, bytes, sizeof(bytes)) < 0)
		return false;

	reading->debuglink = copy_text(debuglink);
	fill_text(reading->contents.build_id, sizeof(reading->contents.build_id), build_id);
	return take_contents(report, &reading->contents);
}

static bool apply_reading(const struct name_job *job, uint32_t number, struct cursor *report)
{
	__attribute__((cleanup(reading_clear))) struct reading reading = { 0 };
	enum progress *progress = &job->progress[number];

	if (!take_reading(report, &reading))
		return false;
	name_cache_learn(job->cache, dict_row(&job->profile->binaries, number),
			 &job->offsets[number], &reading, job->started_at);
	*progress = reading.unfinished && *progress == PROGRESS_NONE ? PROGRESS_IDENTIFIED
								     : PROGRESS_DONE;
	return true;
}

/* Each binary is answered once and in order, so every worker that finishes makes progress. */
size_t name_job_apply(const struct name_job *job, struct cursor report)
{
	size_t index = 0, answered = 0;

	while (report.left && answered < job->count) {
		switch (take_number(&report)) {
		case MESSAGE_TRYING:
			index = least(take_number(&report), job->count - 1);
			break;
		case MESSAGE_READING:
			if (!apply_reading(job, job->binaries[answered], &report))
				return answered;
			answered++;
			break;
		case MESSAGE_UNOPENED:
			job->progress[job->binaries[answered++]] = PROGRESS_DONE;
			break;
		default:
			return answered;
		}
	}
	return most(index, answered);
}
