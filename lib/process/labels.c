/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/labels.h"

#include "lib/base/limit.h"
#include "lib/process/cgroups.h"
#include "lib/profile/threads.h"

/*
 * An exec renames the process and is reported a moment before the kernel changes its exec id. A
 * sample in that moment has the old exec id, but the new program's name and process image.
 */
static bool belongs_to_earlier(const struct process_image *image, uint32_t exec_id)
{
	const struct process_image *earlier = image->earlier;

	if (!image->execs || !earlier || earlier->ended != image->since)
		return false;
	if (image->sampled)
		return image->exec_id != exec_id;
	return earlier->sampled && earlier->exec_id == exec_id;
}

struct process_image *labels_find_process_image(struct tracker *tracker,
						const struct process_record *record)
{
	struct process_image *image =
		tracker_find(tracker, (int32_t)record->key.pid, record->first_time);
	char *comm;

	if (!image)
		return NULL;
	if (record->key.in_exec)
		return belongs_to_earlier(image, record->key.exec_id) ? image->earlier : image;

	/* Take the sample's name: no event names an older process or a named thread's child. */
	comm = process_image_comm_at(image, record->first_time);
	if (comm)
		fill_text(comm, COMM_SIZE, record->comm);
	image->exec_id = record->key.exec_id;
	image->sampled = true;
	return image;
}

/* Within an exec, a process may have the name of the next program, or of the calling thread. */
static const char *comm_of(const struct process_record *record, struct process_image *image)
{
	const char *known;

	if (!record->key.in_exec || !image || image->uncertain_since <= record->first_time)
		return record->comm;
	known = process_image_comm_at(image, record->first_time);
	return known && *known ? known : record->comm;
}

/* Notes a label's value, unless that hour had `most` others of its kind, or too many in all. */
static bool has_room(struct label_values *values, const char *value, const char *kind,
		     uint64_t time, size_t most)
{
	struct label_value seen = { (uint32_t)digest_of(value).low, (uint32_t)digest_of(kind).low };
	size_t alike = 0;

	if (time / HOUR > values->hour) {
		values->hour = time / HOUR;
		values->count = 0;
	}

	for (size_t i = 0; i < values->count; i++) {
		if (values->hashes[i].kind != seen.kind)
			continue;
		if (values->hashes[i].value == seen.value)
			return true;
		alike++;
	}

	if (alike >= most || values->count == LABEL_VALUES_PER_HOUR)
		return false;
	*APPEND(values->hashes, values->count) = seen;
	return true;
}

/* Returns the value, or NULL if the process has had too many others. */
static const char *admit(struct label_values *values, const char *value, uint64_t time)
{
	if (!value || has_room(values, value, NULL, time, LABEL_VALUES_PER_HOUR))
		return value;
	limit_reached(LIMIT_PROCESS_LABELS);
	return NULL;
}

/* Replaces a thread's name by its pool's, or by the wildcard, if it is one too many. */
static void admit_thread(struct process_image *image, char name[COMM_SIZE], uint64_t time,
			 size_t pool_names)
{
	char pool[COMM_SIZE];

	memcpy(pool, name, sizeof(pool));
	thread_name_to_pool(pool);
	if (!streq(name, OTHER_THREADS) &&
	    has_room(&image->threads, name, pool, time, pool_names ?: LABEL_VALUES_PER_HOUR))
		return;

	limit_reached(LIMIT_THREAD_NAMES);
	if (strchr(pool, THREAD_WILDCARD) &&
	    has_room(&image->thread_pools, pool, NULL, time, THREAD_POOLS_PER_HOUR))
		memcpy(name, pool, sizeof(pool));
	else
		fill_text(name, COMM_SIZE, OTHER_THREADS);
}

/* Returns the name that the record's thread is counted under, which may lie in `text`, or NULL. */
static const char *thread_of(const struct process_record *record, struct process_image *image,
			     const char *comm, size_t pool_names, char text[COMM_SIZE])
{
	if (!*record->thread)
		return NULL;
	if (strncmp(record->thread, record->comm, COMM_SIZE - 1) == 0)
		return comm;

	fill_text(text, COMM_SIZE, record->thread);
	if (image)
		admit_thread(image, text, record->first_time, pool_names);
	return text;
}

static uint64_t label_set_of(const char *comm, const char *cgroup)
{
	struct digest digest = digest_of(comm);

	digest_text(&digest, cgroup);
	return max(digest.low, 1);
}

struct process *labels_put_process(struct profile *profile, const struct process_record *record,
				   struct process_image *image, const char *cgroup,
				   size_t pool_names)
{
	struct process_id id = { .start_time = record->key.start_time,
				 .pid = (int32_t)record->key.pid,
				 .exec_id = record->key.exec_id };
	struct process *process;
	char text[COMM_SIZE], thread_text[COMM_SIZE];
	const char *comm, *thread;

	fill_text(text, sizeof(text), comm_of(record, image));
	comm = *text ? text : NULL;
	if (image) {
		comm = admit(&image->comms, comm, record->first_time);
		cgroup = admit(&image->cgroups, cgroup, record->first_time);
	}
	thread = thread_of(record, image, comm, pool_names, thread_text);

	memcpy(id.host, profile->window.host, sizeof(id.host));
	memcpy(id.boot_id, profile->window.boot_id, sizeof(id.boot_id));
	id.label_set = label_set_of(comm, cgroup);
	id = process_with_thread(&(struct process){ .key = id }, thread).key;
	process = processes_put(&profile->processes, &id);

	if (!process->labels[LABEL_COMM])
		process->labels[LABEL_COMM] = xstrdup(comm);
	if (!process->labels[LABEL_THREAD])
		process->labels[LABEL_THREAD] = xstrdup(thread);
	if (!process->labels[LABEL_CGROUP] && cgroup)
		label_by_cgroup_path(process, cgroup);
	if (image && image->exe && (!record->key.in_exec || !process->labels[LABEL_EXE]))
		replace_text(&process->labels[LABEL_EXE], image->exe);
	return process;
}
