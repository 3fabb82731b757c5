/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwind_job.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/process/procfs.h"
#include "lib/unwind/table_maker.h"
#include "lib/worker/job.h"

#define KERNEL_MINOR_BITS 20

/* A request can arrive before /proc shows the mapping that it is about. */
#define MAPPING_ATTEMPTS 8
#define FIRST_MAPPING_WAIT_MICROSECONDS 500

/* The worker sends this byte once it holds the file, and then the packed table. */
#define OPENED 1

static int open_region(const struct region *region, const struct unwind_request *request,
		       struct binary *binary)
{
	struct mapping_process mapper = {
		.pid = request->pid,
		.start = region->start,
		.end = region->end,
		.since = monotonic_now(),
		.uid = request->uid,
		.gid = request->gid,
	};

	binary_clear(binary);
	*binary = (struct binary){
		.path = xstrdup(region->file->path),
		.origin = { .device = region->file->device,
			    .inode = region->file->inode,
			    .earliest = mapper,
			    .latest = mapper },
	};
	return locate_binary(binary, LOCATE_LIVE);
}

static uint32_t kernel_device(dev_t device)
{
	return major(device) << KERNEL_MINOR_BITS | minor(device);
}

struct unwind_file unwind_file_of(const struct stat *status)
{
	return (struct unwind_file){
		.inode = status->st_ino,
		.size = status->st_size,
		.changed_seconds = status->st_ctim.tv_sec,
		.changed_nanoseconds = status->st_ctim.tv_nsec,
		.device = kernel_device(status->st_dev),
	};
}

bool unwind_same_version(const struct unwind_file *a, const struct unwind_file *b)
{
	return a->size == b->size && a->changed_seconds == b->changed_seconds &&
	       a->changed_nanoseconds == b->changed_nanoseconds;
}

/* Whether `fd` may be the inode that BPF saw. On an overlay, only the size and times agree. */
static bool may_be_inode(int fd, const struct mapped_file *mapped, const struct unwind_file *file)
{
	struct statfs system;

	if (mapped->inode == file->inode && kernel_device(mapped->device) == file->device)
		return true;
	return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool is_requested(int fd, const struct region *region, const struct unwind_file *file)
{
	struct unwind_file opened;
	struct stat status;

	if (!file->inode && !file->device)
		return streq(region->file->path, VDSO_PATH);
	if (!may_be_inode(fd, region->file, file) || fstat(fd, &status) < 0)
		return false;

	opened = unwind_file_of(&status);
	return unwind_same_version(&opened, file);
}

/* Finds the mapping of the requested file. An overlay may change the inode number's high bits. */
static const struct region *find_inode(const struct space *space, const struct unwind_file *file)
{
	for (size_t i = space_count(space); i-- > 0;)
		if (space->regions[i].file &&
		    (uint32_t)space->regions[i].file->inode == (uint32_t)file->inode)
			return &space->regions[i];
	return NULL;
}

static int open_if_requested(const struct region *region, const struct unwind_request *request,
			     struct binary *binary)
{
	AUTO_CLOSE int fd = region && region->file ? open_region(region, request, binary) : -1;

	return fd >= 0 && is_requested(fd, region, &request->file) ? take_fd(&fd) : -ESRCH;
}

/* Opens the requested file, and describes it in `binary`. By now the process may have mapped
 * another at its address. */
static int open_requested(const struct unwind_job *job, struct binary *binary)
{
	const struct unwind_request *request = &job->request;
	bool is_anywhere = request->address == UNWIND_ANY_ADDRESS;
	CLEANUP(space_release) struct space *space = NULL;
	AUTO_FREE char *exe = NULL;
	uint64_t now = monotonic_now();
	const struct region *region;
	int fd;

	if (procfs_read_space((int32_t)request->pid, &space, &exe) < 0)
		return -ESRCH;
	region = is_anywhere ? find_inode(space, &request->file)
			     : space_find(space, request->address, (struct span){ now, now });

	fd = open_if_requested(region, request, binary);
	if (fd < 0)
		fd = open_if_requested(find_inode(job->tracked, &request->file), request, binary);
	return fd < 0 && is_anywhere && !region ? -EAGAIN : fd;
}

static int open_once_mapped(const struct unwind_job *job, struct binary *binary)
{
	int fd = open_requested(job, binary);

	for (int attempt = 0; fd == -EAGAIN && attempt < MAPPING_ATTEMPTS; attempt++) {
		usleep(FIRST_MAPPING_WAIT_MICROSECONDS << attempt);
		fd = open_requested(job, binary);
	}
	return fd;
}

/* Whether the process is one of brprof's workers. Serving those would start ever more workers. */
static bool is_worker_program(uint64_t pid)
{
	AUTO_FREE char *first_argument = read_text("/proc/%d/cmdline", (int)pid);

	return streq(first_argument, WORKER_NAME);
}

int unwind_job_run(void *context)
{
	const struct unwind_job *job = context;
	__attribute__((cleanup(binary_clear))) struct binary binary = { 0 };
	AUTO_CLOSE int fd =
		is_worker_program(job->request.pid) ? -1 : open_once_mapped(job, &binary);
	AUTO_BUFFER struct buffer table = { 0 };
	int r;

	if (fd < 0)
		return 0;

	r = write_all(WORKER_FD, &(uint8_t){ OPENED }, 1);
	if (r < 0)
		return r;

	/* The unwinder reports a table that does not arrive. */
	if (table_make(&binary, LOCATE_LIVE, take_fd(&fd), &table) < 0)
		return 0;
	return write_all(WORKER_FD, table.data, table.size);
}

/* BPF checks every index that it reads from a table, so only the number of pages matters here. */
int unwind_job_receive(struct unwind_job *job, struct unwind_store *store, struct cursor *unread)
{
	const struct unwind_file *file = &job->request.file;
	struct unwind_shape shape;
	struct unwind_page page;
	uint8_t greeting;
	int r;

	if (!job->opened)
		job->opened = take_message(unread, &greeting, sizeof(greeting));
	if (!job->reserved) {
		if (!take_message(unread, &shape, sizeof(shape)))
			return 0;
		r = unwind_store_reserve(store, file, &shape);
		if (r < 0)
			return r;
		job->reserved = true;
		job->pages = shape.pages;
	}

	while (job->pages_stored < job->pages && take_message(unread, &page, sizeof(page))) {
		r = unwind_store_put(store, file, job->pages_stored++, &page);
		if (r < 0)
			return r;
	}
	return job->pages_stored == job->pages;
}
