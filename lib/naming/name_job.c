/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/name_job.h"

#include <sys/uio.h>

#include "lib/naming/name_reader.h"
#include "lib/naming/packed_names.h"

#define SYMBOL_TABLE_LIMIT (16 * MIB)
#define PIECE_SIZE (256 * KIB)

/* The largest copy of code to compare with its file: more could make a worker seem stalled. */
#define LARGEST_COPY (1 * GIB)

/* Compares a process's memory. process_vm_readv, unlike /proc/PID/mem, refuses device memory. */
static bool memory_holds(pid_t pid, uint64_t address, const uint8_t *expected, size_t size)
{
	AUTO_FREE uint8_t *found = allocate(size, 1);

	return process_vm_readv(pid, &(struct iovec){ found, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size &&
	       memcmp(found, expected, size) == 0;
}

/*
 * Programs copy their code onto anonymous huge pages, at the addresses where it was. The drain
 * makes each suspected copy a binary of its own. It stays only if the process still runs, and its
 * memory holds the bytes of the open file.
 */
static bool copy_is_faithful(const struct binary *binary, int fd)
{
	const struct mapping_process *mapper = &binary->origin.latest;
	uint64_t size = mapper->end - mapper->start, done = 0;
	AUTO_FREE uint8_t *piece = allocate(PIECE_SIZE, 1);

	while (done < size && size <= LARGEST_COPY) {
		ssize_t count = pread(fd, piece, min(size - done, PIECE_SIZE),
				      (off_t)(binary->origin.offset + done));

		/* A mapping can reach past the end of its file. */
		if (count == 0)
			break;
		if (count < 0 ||
		    !memory_holds((pid_t)mapper->pid, mapper->start + done, piece, count))
			return false;
		done += count;
	}
	return done > 0;
}

static struct jit_binary jit_binary_of(const struct name_job *job, uint32_t number)
{
	return (struct jit_binary){ job->jit, job->profile,
				    dict_row(&job->profile->binaries, number),
				    &job->offsets[number] };
}

static void open_jit_request(struct jit_binary sampled, struct name_request *request)
{
	struct buffer question = { 0 };

	*request = name_request_of(sampled.binary, jit_open(&sampled, &question));
	request->kind = NAME_REQUEST_JIT;
	request->question = cursor_over(question.data, question.size);
}

static bool was_written_after(int fd, uint64_t time)
{
	struct stat status;

	return fstat(fd, &status) == 0 && nanoseconds_of(status.st_mtim) > time;
}

/* Nothing here is freed or closed, as the worker's exit or exec does that. */
static void open_request(const struct name_job *job, uint32_t number, struct name_request *request)
{
	const struct binary *binary = dict_row(&job->profile->binaries, number);
	const struct known_file *known = dict_get(job->cache, &binary->key);
	const struct offsets *offsets = &job->offsets[number];
	bool unchanged;

	if (streq(binary->path, JIT_PATH)) {
		open_jit_request(jit_binary_of(job, number), request);
		return;
	}

	*request = name_request_of(binary, locate_binary(binary, job->recorded_at));
	if (request->fd < 0)
		return;

	unchanged = known && known->names.stamp == request->stamp;
	if (binary->origin.copied && !unchanged && !copy_is_faithful(binary, request->fd)) {
		close_descriptor(&request->fd);
		return;
	}

	for (size_t i = 0; i < offsets->count; i++)
		if (!unchanged || !known_file_answers(known, offsets->items[i]))
			*APPEND(request->wanted.items, request->wanted.count) = offsets->items[i];
	if (unchanged && !request->wanted.count)
		request->kind = NAME_REQUEST_KNOWN;
	request->newer = was_written_after(request->fd, job->recorded_at);
	request->fingerprint = unchanged ? known->names.contents.fingerprint : 0;
	request->may_ask_again = !unchanged && job->progress[number] == PROGRESS_NONE;
	if (known && request->wanted.count)
		name_request_open_debug_files(request, binary, job->recorded_at, &known->names);
}

int name_job_run(void *context)
{
	const struct name_job *job = context;
	AUTO_FREE struct name_request *requests = allocate(job->count, sizeof(*requests));

	for (size_t i = 0; i < job->count; i++) {
		int r = name_reader_announce(i);

		if (r < 0)
			return r;
		open_request(job, job->binaries[i], &requests[i]);
	}
	return name_reader_report(requests, job->count);
}

static bool apply_file_names(const struct name_job *job, uint32_t number, struct cursor *report)
{
	AUTO_FILE_NAMES struct file_names names = { 0 };
	enum progress *progress = &job->progress[number];
	struct jit_binary sampled = jit_binary_of(job, number);

	if (streq(sampled.binary->path, JIT_PATH)) {
		*progress = PROGRESS_DONE;
		return jit_learn(&sampled, report);
	}

	if (!take_file_names(report, NULL, &names))
		return false;
	name_cache_learn(job->cache, dict_row(&job->profile->binaries, number),
			 &job->offsets[number], &names, job->started_at);
	*progress = names.unfinished && *progress == PROGRESS_NONE ? PROGRESS_IDENTIFIED
								   : PROGRESS_DONE;
	return true;
}

/* Each binary is answered once and in order, so every worker that finishes makes progress. */
size_t name_job_apply(const struct name_job *job, const struct buffer *bytes)
{
	struct cursor report = cursor_over(bytes->data, bytes->size);
	size_t index = 0, answered = 0;
	bool started = false;

	while (report.left && answered < job->count) {
		switch (take_number(&report)) {
		case MESSAGE_TRYING:
			index = min(take_number(&report), job->count - 1);
			break;
		case MESSAGE_NAMES:
			if (!apply_file_names(job, job->binaries[answered], &report))
				return answered;
			answered++;
			break;
		case MESSAGE_UNOPENED:
			job->progress[job->binaries[answered++]] = PROGRESS_DONE;
			break;
		case MESSAGE_STARTING:
			/* Only the first one counts, or a reader could escape blame. */
			if (started)
				return answered;
			started = true;
			index = READER_NOT_STARTED;
			break;
		default:
			return answered;
		}
	}
	return max(index, answered);
}

/* `identity` gets all that the table says about the file but its functions. */
static int read_table(const struct name_request *request, struct buffer *table,
		      struct file_names *identity)
{
	int r = name_reader_read(request, table, SYMBOL_TABLE_LIMIT);
	struct cursor bytes = cursor_over(table->data, table->size);

	if (r == -EFBIG)
		return fail(r, "it has too many names");
	if (r < 0 || !take_file_names(&bytes, &(struct offsets){ 0 }, identity))
		return fail(-EBADMSG, "it crashed the reader");
	return 0;
}

/* Reads the file, and again with its debug file if it is stripped and has one, as few do. */
static int read_best_table(const struct binary *binary, struct buffer *table)
{
	AUTO_NAME_REQUEST struct name_request request =
		name_request_of(binary, locate_binary(binary, LOCATE_LIVE));
	AUTO_FILE_NAMES struct file_names identity = { 0 };
	int r;

	if (request.fd < 0)
		return fail(-ESRCH, "it cannot be opened");

	request.kind = NAME_REQUEST_WHOLE_FILE;
	request.may_ask_again = true;
	r = read_table(&request, table, &identity);
	if (r < 0)
		return r;
	if (!identity.unfinished ||
	    !name_request_open_debug_files(&request, binary, LOCATE_LIVE, &identity))
		return 0;

	request.may_ask_again = false;
	request.fingerprint = identity.contents.fingerprint;
	buffer_clear(table);
	file_names_clear(&identity);
	return read_table(&request, table, &identity);
}

int name_job_read_table(void *binary, struct buffer *packed)
{
	AUTO_BUFFER struct buffer table = { 0 };
	int r = read_best_table(binary, &table);

	if (r < 0)
		return r;

	packed_names_write(packed, cursor_over(table.data, table.size));
	return 0;
}
