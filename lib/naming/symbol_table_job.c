/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/symbol_table_job.h"

#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/naming/name_reader.h"
#include "lib/worker/worker.h"

#define READ_SIZE (64 * KIB)

/* The worker's first byte, unless it could not open the file. */
enum outcome {
	OUTCOME_TABLE = 1, /* which follows */
	OUTCOME_TOO_LARGE,
	OUTCOME_CRASHED,
};

static bool take_identity(const struct buffer *table, struct file_names *identity)
{
	struct cursor bytes = cursor_over(table->data, table->size);

	return take_reading(&bytes, &(struct offsets){ 0 }, identity);
}

/* Takes over the descriptor. Few stripped files have a debug file, so most are read only once. */
static int read_table(const struct binary *binary, int fd, struct buffer *table)
{
	AUTO_SUBJECT struct subject subject = subject_of(binary, fd);
	AUTO_READING struct file_names identity = { 0 };
	int r;

	subject.kind = SUBJECT_WHOLE_FILE;
	subject.may_ask_again = true;
	r = name_reader_read(&subject, table, SYMBOL_TABLE_LIMIT);
	if (r < 0)
		return r;
	if (!take_identity(table, &identity))
		return -EBADMSG;
	if (!identity.unfinished ||
	    !subject_open_debug_files(&subject, binary, LOCATE_LIVE, &identity))
		return 0;

	buffer_clear(table);
	subject.may_ask_again = false;
	subject.fingerprint = identity.contents.fingerprint;
	return name_reader_read(&subject, table, SYMBOL_TABLE_LIMIT);
}

static int send_outcome(enum outcome outcome)
{
	return write_all(WORKER_FD, &(uint8_t){ outcome }, 1);
}

static int work(void *context)
{
	const struct binary *binary = context;
	int fd = locate_binary(binary, LOCATE_LIVE);
	AUTO_BUFFER struct buffer table = { 0 };
	int r;

	if (fd < 0)
		return 0;

	r = read_table(binary, fd, &table);
	if (r < 0)
		return send_outcome(r == -EFBIG ? OUTCOME_TOO_LARGE : OUTCOME_CRASHED);

	r = send_outcome(OUTCOME_TABLE);
	if (r < 0)
		return r;
	return write_all(WORKER_FD, table.data, table.size);
}

int symbol_table_job_start(struct symbol_table_job *job, const struct binary *binary)
{
	int fd = -1;
	pid_t pid = worker_start_reporting(work, (void *)binary, &fd);

	if (pid < 0)
		return pid;
	*job = (struct symbol_table_job){ .pid = pid, .fd = fd };
	return 0;
}

static int receive_outcome(struct symbol_table_job *job)
{
	uint8_t outcome;

	if (read(job->fd, &outcome, 1) != 1)
		return fail(-ESRCH, "it cannot be opened");

	job->opened = true;
	if (outcome == OUTCOME_TOO_LARGE) {
		limit_reached(LIMIT_NAME_CACHE);
		return fail(-EFBIG, "it has too many names");
	}
	return outcome == OUTCOME_TABLE ? 0 : fail(-EBADMSG, "it crashed the reader");
}

int symbol_table_job_receive(struct symbol_table_job *job)
{
	AUTO_READING struct file_names identity = { 0 };
	ssize_t size;

	if (!job->opened)
		return receive_outcome(job);

	size = read(job->fd, buffer_reserve(&job->table, READ_SIZE), READ_SIZE);
	buffer_commit(&job->table, size > 0 ? size : 0);
	if (size > 0)
		return 0;
	return take_identity(&job->table, &identity) ? 1 : fail(-EBADMSG, "its table is damaged");
}

void symbol_table_job_end(struct symbol_table_job *job)
{
	if (!job->pid)
		return;

	worker_abandon(job->pid);
	close(job->fd);
	buffer_clear(&job->table);
	*job = (struct symbol_table_job){ 0 };
}
