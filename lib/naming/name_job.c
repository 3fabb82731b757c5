/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/name_job.h"

#include <sys/stat.h>

#include "lib/naming/name_copies.h"
#include "lib/naming/name_reader.h"

#define JIT_MAP_LIMIT (256 * MIB)
#define SYMBOL_TABLE_LIMIT (16 * MIB)

static void open_jit_map(const struct binary *binary, const struct known_file *known,
			 struct subject *subject)
{
	struct stat status;

	subject->fd = locate_jit_map(binary);
	if (subject->fd < 0 || fstat(subject->fd, &status) < 0 ||
	    (uint64_t)status.st_size > JIT_MAP_LIMIT)
		close_descriptor(&subject->fd);
	else if (known && known->reading.stamp <= (uint64_t)status.st_size)
		subject->stamp = known->reading.stamp;
}

static bool was_written_after(int fd, uint64_t time)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec > time;
}

/* The worker's exit or exec frees what this gives the subject. */
static void open_subject(const struct name_job *job, uint32_t number, struct subject *subject)
{
	const struct binary *binary = dict_row(&job->profile->binaries, number);
	const struct known_file *known = dict_get(job->cache, &binary->key);
	const struct offsets *offsets = &job->offsets[number];
	bool unchanged;

	if (streq(binary->path, JIT_PATH)) {
		*subject = subject_of(binary, -1);
		subject->kind = SUBJECT_JIT_MAP;
		subject->wanted = *offsets;
		open_jit_map(binary, known, subject);
		return;
	}

	*subject = subject_of(binary, locate_binary(binary, job->recorded_at));
	if (subject->fd < 0)
		return;

	unchanged = known && known->reading.stamp == subject->stamp;
	if (binary->origin.copied && !unchanged && !copy_is_faithful(binary, subject->fd)) {
		close_descriptor(&subject->fd);
		return;
	}

	for (size_t i = 0; i < offsets->count; i++)
		if (!unchanged || !known_file_answers(known, offsets->items[i]))
			*APPEND(subject->wanted.items, subject->wanted.count) = offsets->items[i];
	if (unchanged && !subject->wanted.count)
		subject->kind = SUBJECT_KNOWN;
	subject->newer = was_written_after(subject->fd, job->recorded_at);
	subject->fingerprint = unchanged ? known->reading.contents.fingerprint : 0;
	subject->may_ask_again = !unchanged && job->progress[number] == PROGRESS_NONE;
	if (known && subject->wanted.count)
		subject_open_debug_files(subject, binary, job->recorded_at, &known->reading);
}

int name_job_run(void *context)
{
	const struct name_job *job = context;
	AUTO_FREE struct subject *subjects = allocate(job->count, sizeof(*subjects));

	for (size_t i = 0; i < job->count; i++) {
		int r = name_reader_announce(i);

		if (r < 0)
			return r;
		open_subject(job, job->binaries[i], &subjects[i]);
	}
	return name_reader_report(subjects, job->count);
}

static bool apply_reading(const struct name_job *job, uint32_t number, struct cursor *report)
{
	AUTO_READING struct file_names reading = { 0 };
	enum progress *progress = &job->progress[number];

	if (!take_reading(report, NULL, &reading))
		return false;
	name_cache_learn(job->cache, dict_row(&job->profile->binaries, number),
			 &job->offsets[number], &reading, job->started_at);
	*progress = reading.unfinished && *progress == PROGRESS_NONE ? PROGRESS_IDENTIFIED
								     : PROGRESS_DONE;
	return true;
}

/* Each binary is answered once and in order, so every worker that finishes makes progress. */
size_t name_job_apply(const struct name_job *job, const struct buffer *bytes)
{
	struct cursor report = cursor_over(bytes->data, bytes->size);
	size_t index = 0, answered = 0;

	while (report.left && answered < job->count) {
		switch (take_number(&report)) {
		case MESSAGE_TRYING:
			index = min(take_number(&report), job->count - 1);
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
	return max(index, answered);
}

/* `identity` gets all that the table says about the file but its functions. */
static int read_table(const struct subject *subject, struct buffer *table,
		      struct file_names *identity)
{
	int r = name_reader_read(subject, table, SYMBOL_TABLE_LIMIT);
	struct cursor bytes = cursor_over(table->data, table->size);

	if (r == -EFBIG)
		return fail(r, "it has too many names");
	if (r < 0 || !take_reading(&bytes, &(struct offsets){ 0 }, identity))
		return fail(-EBADMSG, "it crashed the reader");
	return 0;
}

/* Few stripped files have a debug file, so most are read only once. */
int name_job_read_table(void *binary, struct buffer *table)
{
	AUTO_SUBJECT struct subject subject =
		subject_of(binary, locate_binary(binary, LOCATE_LIVE));
	AUTO_READING struct file_names identity = { 0 };
	int r;

	if (subject.fd < 0)
		return fail(-ESRCH, "it cannot be opened");

	subject.kind = SUBJECT_WHOLE_FILE;
	subject.may_ask_again = true;
	r = read_table(&subject, table, &identity);
	if (r < 0)
		return r;
	if (!identity.unfinished ||
	    !subject_open_debug_files(&subject, binary, LOCATE_LIVE, &identity))
		return 0;

	subject.may_ask_again = false;
	subject.fingerprint = identity.contents.fingerprint;
	buffer_clear(table);
	reading_clear(&identity);
	return read_table(&subject, table, &identity);
}
