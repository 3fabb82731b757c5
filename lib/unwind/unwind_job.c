/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwind_job.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/locate/locate.h"
#include "lib/process/procfs.h"
#include "lib/unwind/cfi.h"
#include "lib/worker/job.h"
#include "lib/worker/worker_program.h"

#define KERNEL_MINOR_BITS 20

#define WORKER_MEMORY (2 * GIB)
#define WORKER_CPU_SECONDS 60

/* This much is stored at a time, which is all that a drain can have to wait for. */
#define READ_SIZE (64 * KIB)

/* A request can be here before the mapping that it is about. */
#define MAPPING_ATTEMPTS 8
#define FIRST_MAPPING_WAIT_MICROSECONDS 500

/* The worker sends this byte once it holds the file, and then the packed table. */
#define OPENED 1

static int open_region(const struct region *region, const struct unwind_request *request)
{
	struct mapping_process mapper = {
		request->pid,    region->start,       region->end,
		monotonic_now(), .uid = request->uid, .gid = request->gid
	};
	struct binary binary = {
		.path = region->file->path,
		.origin = { .device = region->file->device,
			    .inode = region->file->inode,
			    .earliest = mapper,
			    .latest = mapper },
	};

	return locate_binary(&binary, LOCATE_LIVE);
}

/* BPF sees the inode below an overlay, which has only its size and times in common with this. */
static bool may_be_inode(int fd, const struct mapped_file *mapped, const struct unwind_file *file)
{
	struct statfs system;

	if (mapped->inode == file->inode &&
	    (major(mapped->device) << KERNEL_MINOR_BITS | minor(mapped->device)) == file->device)
		return true;
	return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool is_requested(int fd, const struct region *region, const struct unwind_file *file)
{
	struct stat status;

	if (!file->inode && !file->device)
		return streq(region->file->path, VDSO_PATH);
	return may_be_inode(fd, region->file, file) && fstat(fd, &status) == 0 &&
	       (uint64_t)status.st_size == file->size &&
	       (uint64_t)status.st_ctim.tv_sec == file->changed_seconds &&
	       status.st_ctim.tv_nsec == file->changed_nanoseconds;
}

/* An overlay may put a number of its own into the high bits of an inode's. */
static const struct region *find_region(const struct space *space,
					const struct unwind_request *request)
{
	uint64_t now = monotonic_now();

	if (request->address != UNWIND_ANY_ADDRESS)
		return space_find(space, request->address, (struct span){ now, now });

	for (size_t i = 0; space && i < space->count; i++)
		if (space->regions[i].file &&
		    (uint32_t)space->regions[i].file->inode == (uint32_t)request->file.inode)
			return &space->regions[i];
	return NULL;
}

/* By now the process may have mapped something else at the address. */
static int open_requested(const struct unwind_request *request)
{
	CLEANUP(space_release) struct space *space = NULL;
	AUTO_FREE char *exe = NULL;
	const struct region *region;
	AUTO_CLOSE int fd = -1;

	if (procfs_read_space((int32_t)request->pid, &space, &exe) < 0)
		return -ESRCH;
	region = find_region(space, request);
	if (!region || !region->file)
		return request->address == UNWIND_ANY_ADDRESS ? -EAGAIN : -ESRCH;

	fd = open_region(region, request);
	return fd >= 0 && is_requested(fd, region, &request->file) ? take_fd(&fd) : -ESRCH;
}

static int open_once_mapped(const struct unwind_request *request)
{
	int fd = open_requested(request);

	for (int attempt = 0; fd == -EAGAIN && attempt < MAPPING_ATTEMPTS; attempt++) {
		usleep(FIRST_MAPPING_WAIT_MICROSECONDS << attempt);
		fd = open_requested(request);
	}
	return fd;
}

/* A file that is not ELF gets an empty table, which leaves its code to frame pointers. */
static int make_unwind_table(struct cursor input)
{
	CLEANUP(unwind_rows_free) struct unwind_rows *rows = unwind_rows_new();
	CLEANUP(elf_file_free) struct elf_file *file = NULL;
	AUTO_BUFFER struct buffer table = { 0 };

	if (elf_file_open_unmapped(take_descriptor(&input), &file) >= 0)
		cfi_read(file, rows);
	unwind_rows_pack(rows, &table);
	return write_all(WORKER_FD, table.data, table.size);
}

WORKER_PROGRAM(table_maker, make_unwind_table, WORKER_MEMORY, WORKER_CPU_SECONDS);

/* It touches each of its libraries as it starts, and each would take another worker. */
static bool is_worker_program(uint64_t pid)
{
	AUTO_FREE char *first_argument = read_text("/proc/%d/cmdline", (int)pid);

	return streq(first_argument, WORKER_NAME);
}

static int work(void *context)
{
	const struct unwind_request *request = context;
	AUTO_CLOSE int fd = is_worker_program(request->pid) ? -1 : open_once_mapped(request);
	AUTO_BUFFER struct buffer input = { 0 };
	int r;

	if (fd < 0)
		return 0;

	r = write_all(WORKER_FD, &(uint8_t){ OPENED }, 1);
	if (r < 0)
		return r;

	put_descriptor(&input, fd);
	return worker_program_exec(&table_maker, &input);
}

int unwind_job_start(struct unwind_job *job, const struct unwind_request *request)
{
	AUTO_CLOSE int reader = -1, writer = -1;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno("cannot make a pipe");
	reader = ends[0];
	writer = ends[1];

	pid = worker_start(writer, work, (void *)request);
	if (pid < 0)
		return pid;

	*job = (struct unwind_job){ .request = *request, .pid = pid, .fd = take_fd(&reader) };
	return 0;
}

/* BPF checks every index that it reads from a table, so only the number of pages matters here. */
static int store_messages(struct unwind_job *job, struct unwind_store *store, struct cursor *unread)
{
	const struct unwind_file *file = &job->request.file;
	struct unwind_shape shape;
	struct unwind_page page;
	uint8_t greeting;
	int r = 0;

	if (!job->opened)
		job->opened = take_message(unread, &greeting, sizeof(greeting));
	if (!job->reserved) {
		if (!take_message(unread, &shape, sizeof(shape)))
			return 0;
		r = unwind_store_reserve(store, file, &shape);
		job->reserved = true;
		job->pages = shape.pages;
	}

	while (r >= 0 && job->pages_stored < job->pages &&
	       take_message(unread, &page, sizeof(page)))
		r = unwind_store_put(store, file, job->pages_stored++, &page);
	return r < 0 ? r : job->pages_stored == job->pages;
}

int unwind_job_receive(struct unwind_job *job, struct unwind_store *store)
{
	ssize_t size = read(job->fd, buffer_reserve(&job->unread, READ_SIZE), READ_SIZE);
	struct cursor unread;
	int r;

	if (size <= 0)
		return job->opened ? fail(-EBADMSG, "it crashed the reader")
				   : fail(-ESRCH, "its file cannot be opened");

	buffer_commit(&job->unread, size);
	unread = cursor_over(job->unread.data, job->unread.size);
	r = store_messages(job, store, &unread);
	buffer_consume(&job->unread, job->unread.size - unread.left);
	return r;
}

void unwind_job_end(struct unwind_job *job)
{
	if (!job->pid)
		return;

	worker_abandon(job->pid);
	close(job->fd);
	buffer_clear(&job->unread);
	*job = (struct unwind_job){ 0 };
}
