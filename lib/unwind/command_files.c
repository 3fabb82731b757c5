/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/command_files.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "lib/unwind/unwind_command.h"

#define EARLY_TABLES 6
#define OUTPUT_LIMIT (64 * MIB)

static int on_output(void *context, struct cursor *unread)
{
	(void)context;
	return unread->left > OUTPUT_LIMIT ? -EFBIG : 0;
}

/* Keeps the output of a worker that ended by itself, which a job reports as -EPIPE. */
static void on_worker_done(void *context, int result, struct buffer *output)
{
	struct command_file *file = context;

	if (result == -EPIPE) {
		file->output = *output;
		*output = (struct buffer){ 0 };
	}
}

static struct command_file *add(struct command_files *files, uintptr_t address)
{
	struct command_file *file = APPEND(files->items, files->count);

	file->job.request = (struct unwind_request){
		.address = address, .pid = getpid(), .uid = geteuid(), .gid = getegid()
	};
	return file;
}

static void add_path(struct command_files *files, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct command_file *file;
	struct stat status;
	void *mapping;

	if (fd < 0 || fstat(fd, &status) < 0)
		return;
	mapping = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (mapping == MAP_FAILED)
		return;

	file = add(files, (uintptr_t)mapping);
	file->mapping = mapping;
	file->job.request.file = unwind_file_of(&status);
}

/* A table that fails here is left to the unwinder, which tries again and says why. */
struct command_files command_files_begin(sd_event *loop, const char *command)
{
	AUTO_PATHS struct paths paths = { 0 };
	struct command_files files = { 0 };

	command_list_code(command, &paths);
	add(&files, getauxval(AT_SYSINFO_EHDR));
	for (size_t i = 0; i < paths.count; i++)
		add_path(&files, paths.items[i]);

	for (size_t i = 0; i < min(files.count, EARLY_TABLES); i++) {
		struct command_file *file = &files.items[i];

		file->worker = (struct job){
			.what = "the maker of an unwind table",
			.loop = loop,
			.context = file,
			.done = on_worker_done,
			.receive = on_output,
		};
		job_start(&file->worker, unwind_job_run, &file->job);
	}
	return files;
}

void command_files_clear(struct command_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		struct command_file *file = &files->items[i];

		job_cancel(&file->worker);
		buffer_clear(&file->output);
		if (file->mapping)
			munmap(file->mapping, 1);
	}
	free(files->items);
	*files = (struct command_files){ 0 };
}
