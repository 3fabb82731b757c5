/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history/writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/process/procfs.h"
#include "lib/worker/sandbox.h"
#include "lib/worker/worker.h"

#define WRITER_MEMORY GIB
#define WRITER_CPU_SECONDS 600
#define FILES_SET_ASIDE 3

/* No further merge is begun after this long, as the next windows may be waiting. */
#define MERGING_TIME (5 * SECOND)

/* The size of a reserve file, truncated when the disk is full: deleting windows needs room too. */
#define RESERVE_SIZE MIB

struct writer {
	const struct writer_task *task;
	struct writer_report report;
	struct store *store;
	int file;
	int reserve;
};

char *history_path(const char *directory, int number)
{
	return number ? xasprintf("%s/history.aside%d.db", directory, number)
		      : xasprintf("%s/history.db", directory);
}

/* Renames a history and its write-ahead log. SQLite discards a log that a crash leaves behind. */
static int move_up(const char *directory, int number)
{
	AUTO_FREE char *from = history_path(directory, number);
	AUTO_FREE char *to = history_path(directory, number + 1);
	AUTO_FREE char *from_log = xasprintf("%s-wal", from), *to_log = xasprintf("%s-wal", to);
	AUTO_FREE char *index = xasprintf("%s-shm", from);

	if (rename(from, to) < 0)
		return errno == ENOENT ? 0 : fail_errno("cannot set %s aside", from);
	unlink(to_log);
	rename(from_log, to_log);
	unlink(index);
	return 0;
}

static int set_aside(struct writer *writer)
{
	for (int number = FILES_SET_ASIDE - 1; number >= 0; number--) {
		int r = move_up(writer->task->directory, number);

		if (r < 0)
			return r;
	}
	writer->report.was_set_aside = true;
	return 0;
}

/* Puts the repaired copy in place. The damaged file is moved only once the copy is complete. */
static int replace_with(struct writer *writer, struct store *copy, const char *path)
{
	AUTO_FREE char *next = xasprintf("%s/history.next.db", writer->task->directory);
	int r;

	unlink(next);
	r = store_restore(copy, next);
	if (r < 0) {
		unlink(next);
		return r;
	}

	r = set_aside(writer);
	if (r < 0)
		return r;

	return rename(next, path) < 0 ? fail_errno("cannot rename %s", next) : 0;
}

/*
 * Puts the file's sound rows in its place. The file itself is kept only if it may hold rows that
 * were out of reach, or if nothing could be salvaged from it.
 */
static int repair(struct writer *writer)
{
	AUTO_FREE char *path = history_path(writer->task->directory, 0);
	CLEANUP(store_close) struct store *copy = NULL;
	int r;

	r = store_open_file(path, &copy);
	if (r >= 0 && !store_damage(copy))
		r = store_salvage(copy);
	if (r == -EBADMSG || r == -ENOENT)
		return set_aside(writer);
	if (r < 0)
		return r;

	writer->report.damage = *store_damage(copy);
	if (!writer->report.damage.structural)
		return store_restore(copy, path);
	return replace_with(writer, copy, path);
}

static int check_directory(const struct writer_task *task)
{
	struct stat status;

	if (stat(task->directory, &status) == 0 && status.st_dev == task->locked->st_dev &&
	    status.st_ino == task->locked->st_ino)
		return 0;
	return fail(-ESTALE, "the state directory %s was removed or replaced", task->directory);
}

static int open_files(struct writer *writer)
{
	const struct writer_task *task = writer->task;
	AUTO_FREE char *path = history_path(task->directory, 0);
	AUTO_FREE char *reserve = xasprintf("%s/reserve", task->directory);
	int r;

	r = store_open_history(path, &writer->store);
	if (r < 0)
		return r;

	writer->file = open(path, O_PATH | O_CLOEXEC);
	writer->reserve = open(reserve, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	store_set_queueing(writer->store, task->queueing);
	return worker_confine(WRITER_MEMORY, WRITER_CPU_SECONDS, false);
}

static int prune(struct writer *writer)
{
	int r = store_prune(writer->store, &writer->task->retention, &writer->report.upkeep);

	return r < 0 ? r : store_shrink(writer->store);
}

/* Frees the reserve, and prunes only windows past their limits: others probably filled the disk. */
static int make_room(struct writer *writer)
{
	int r = ftruncate(writer->reserve, 0) < 0 ? 0 : prune(writer);

	fallocate(writer->reserve, 0, 0, RESERVE_SIZE);
	return r;
}

/* Without a fleet, the upload queue counts as empty. If counting fails, the last count stands. */
static void count_queue(struct writer *writer)
{
	if (!writer->task->queueing)
		writer->report.queue.counted_at = monotonic_now();
	else if (writer->store)
		store_count_queue(writer->store, &writer->report.queue);
}

static int try_writing(struct writer *writer)
{
	struct window machine = { 0 };
	int r;

	procfs_describe_machine(&machine);
	r = store_follow_uptime(writer->store, machine.boot_id, boot_now());
	if (r < 0)
		return r;

	return store_write(writer->store, writer->task->windows);
}

static int write_windows(struct writer *writer)
{
	int r = try_writing(writer);

	if (r == -ENOSPC) {
		r = make_room(writer);
		if (r >= 0)
			r = try_writing(writer);
	}
	writer->report.written = r >= 0;
	count_queue(writer);
	return r;
}

static bool has_ended(const struct process_id *process)
{
	static struct window machine;

	if (!*machine.boot_id)
		procfs_describe_machine(&machine);
	return !streq(process->boot_id, machine.boot_id) ||
	       procfs_has_ended(process->pid, process->start_time);
}

/* Merges old windows and then prunes, in this order because merging loses no count. */
static int tidy(struct writer *writer)
{
	struct retention retention = writer->task->retention;
	uint64_t deadline = monotonic_now() + MERGING_TIME;
	int r;

	retention.has_ended = has_ended;
	retention.sums_pools = true;
	fallocate(writer->reserve, 0, 0, RESERVE_SIZE);
	r = writer->task->queueing ? 0 : store_abandon_queue(writer->store, &writer->report.upkeep);
	for (bool more = r >= 0; more; more = r > 0 && monotonic_now() < deadline)
		r = store_coarsen(writer->store, &retention, &writer->report.upkeep);

	if (r >= 0 || r == -ENOSPC)
		r = prune(writer);
	return r == -ENOSPC ? make_room(writer) : r;
}

static int send_report(struct writer *writer)
{
	struct stat status;

	if (fstat(writer->file, &status) == 0)
		writer->report.size = status.st_size;
	return write_all(WORKER_FD, &writer->report, sizeof(writer->report));
}

static int prepare(struct writer *writer)
{
	const struct writer_task *task = writer->task;
	int r;

	r = check_directory(task);
	if (r < 0)
		return r;

	store_set_temporary_directory(task->directory);
	if (task->repair) {
		r = repair(writer);
		if (r < 0)
			return r;
		writer->report.repaired = true;
	}

	r = open_files(writer);
	if (r < 0)
		return r;

	return task->check ? store_check(writer->store) : 0;
}

/* Runs a step whose cost follows the size of the history, and reports that cost apart. */
static int keep_up(struct writer *writer, int (*step)(struct writer *writer))
{
	uint64_t began = clock_now(CLOCK_THREAD_CPUTIME_ID);
	int r = step(writer);

	writer->report.upkeep_time += clock_now(CLOCK_THREAD_CPUTIME_ID) - began;
	return r;
}

static int work(struct writer *writer)
{
	const struct writer_task *task = writer->task;
	int r;

	r = keep_up(writer, prepare);
	if (r < 0)
		return r;

	writer->report.checked = task->check;
	r = write_windows(writer);
	if (r < 0)
		return r;
	r = send_report(writer);
	if (r < 0)
		return r;
	return task->tidy ? keep_up(writer, tidy) : 0;
}

int writer_run(void *task)
{
	struct writer writer = { .task = task, .file = -1, .reserve = -1 };
	struct writer_report *report = &writer.report;

	report->error = work(&writer);
	if (report->error)
		fill_text(report->message, sizeof(report->message), error_text(report->error));
	count_queue(&writer);
	store_close(writer.store);
	report->finished = true;
	return send_report(&writer);
}
