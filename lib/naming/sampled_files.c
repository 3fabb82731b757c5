/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/sampled_files.h"

#include <bpf/bpf.h>

#include "file_sample.h"
#include "lib/base/files.h"
#include "lib/base/limit.h"

#define IDLE_TIME MINUTE

/* Samples keep coming while the ring is read, so one turn of the loop takes only this many. */
#define MAX_UNREQUESTED 1024

/* An entry of BPF's map of sampled files. While it exists, BPF does not report the file again. */
struct map_entry {
	struct sampled_file key;
	struct symbol_table_key table; /* all zeros if the tracker did not know the mapping */
};

struct sampled_files {
	int map_fd;
	int ring_fd;
	struct ring_buffer *ring;
	struct tracker *tracker;
	struct symbol_tables *tables;
	char *own_program;
	struct dict entries;
	struct file_sample *unrequested;
	size_t unrequested_count;
};

static int take_sample(void *context, void *data, size_t size)
{
	struct sampled_files *files = context;

	(void)size;
	*APPEND(files->unrequested, files->unrequested_count) = *(const struct file_sample *)data;
	return files->unrequested_count < MAX_UNREQUESTED ? 0 : -EAGAIN;
}

void sampled_files_read(struct sampled_files *files)
{
	ring_buffer__consume(files->ring);
}

static bool request_table(struct sampled_files *files, const struct file_sample *sample,
			  struct symbol_table_key *key)
{
	const struct process_image *image =
		tracker_find(files->tracker, (int32_t)sample->pid, sample->time);
	const struct region *region = process_image_region(
		image, sample->address, (struct span){ sample->time, sample->time });
	struct mapped_file *file = region ? region->file : NULL;
	struct binary binary = { 0 };

	if (!file || *file->path != '/')
		return false;

	/* Skip our own program: each library that a worker touches would start another worker. */
	if (image->exe && streq(image->exe, files->own_program))
		return false;

	binary.path = file->path;
	binary.origin = region_origin(region, (struct mapping_process){ .pid = sample->pid,
									.parent = image->parent,
									.uid = sample->uid,
									.gid = sample->gid });
	*key = symbol_tables_request(files->tables, &binary, &sample->file.contents);
	return true;
}

static void request(struct sampled_files *files, const struct file_sample *sample)
{
	struct map_entry *entry = dict_get(&files->entries, &sample->file);

	if (!entry && bpf_map_update_elem(files->map_fd, &sample->file, &sample->time, 0) < 0) {
		limit_reached(LIMIT_NAME_CACHE);
		return;
	}

	entry = dict_put(&files->entries, &sample->file);
	if (symbol_tables_confirm(files->tables, &entry->table, sample->time))
		return;
	if (request_table(files, sample, &entry->table))
		symbol_tables_confirm(files->tables, &entry->table, sample->time);
}

void sampled_files_request(struct sampled_files *files)
{
	for (size_t i = 0; i < files->unrequested_count; i++)
		request(files, &files->unrequested[i]);
	free(TAKE(files->unrequested));
	files->unrequested_count = 0;
}

static bool confirm(void *row, void *context)
{
	struct sampled_files *files = context;
	const struct map_entry *entry = row;
	uint64_t sampled_at = 0;

	bpf_map_lookup_elem(files->map_fd, &entry->key, &sampled_at);
	if (symbol_tables_confirm(files->tables, &entry->table, sampled_at) &&
	    sampled_at + IDLE_TIME > monotonic_now())
		return true;

	bpf_map_delete_elem(files->map_fd, &entry->key);
	return false;
}

void sampled_files_confirm(struct sampled_files *files)
{
	dict_filter(&files->entries, confirm, files);
}

DEFINE_CLEANUP(struct sampled_files *, sampled_files_free);

int sampled_files_open(const struct programs *programs, struct tracker *tracker,
		       struct symbol_tables *tables, struct sampled_files **result)
{
	CLEANUP(sampled_files_free) struct sampled_files *files = NEW(struct sampled_files);

	files->map_fd = programs_map_fd(programs, "sampled_files");
	files->ring_fd = programs_map_fd(programs, "file_samples");
	files->tracker = tracker;
	files->tables = tables;
	files->own_program = read_link("/proc/self/exe");
	files->entries = DICT_OF(struct map_entry);
	files->ring = ring_buffer__new(files->ring_fd, take_sample, files, NULL);
	if (!files->ring)
		return fail_errno("cannot map the ring buffer of sampled files");

	*result = TAKE(files);
	return 0;
}

void sampled_files_free(struct sampled_files *files)
{
	if (!files)
		return;

	ring_buffer__free(files->ring);
	dict_clear(&files->entries);
	free(files->unrequested);
	free(files->own_program);
	free(files);
}

int sampled_files_fd(const struct sampled_files *files)
{
	return files->ring_fd;
}
