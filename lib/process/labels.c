/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/labels.h"

#include "lib/base/limit.h"
#include "lib/process/cgroups.h"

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

/* Returns the value, or NULL if the process has had too many other values in that hour. */
static const char *admit(struct label_values *values, const char *value, uint64_t time)
{
	struct digest digest = digest_of(value);

	if (!value)
		return NULL;
	if (time / HOUR > values->hour) {
		values->hour = time / HOUR;
		values->count = 0;
	}

	for (size_t i = 0; i < values->count; i++)
		if (values->hashes[i] == digest.low)
			return value;

	if (values->count == LABEL_VALUES_PER_HOUR) {
		limit_reached(LIMIT_PROCESS_LABELS);
		return NULL;
	}
	*APPEND(values->hashes, values->count) = digest.low;
	return value;
}

static uint64_t label_set_of(const char *comm, const char *cgroup)
{
	struct digest digest = digest_of(comm);

	digest_text(&digest, cgroup);
	return max(digest.low, 1);
}

struct process *labels_put_process(struct profile *profile, const struct process_record *record,
				   struct process_image *image, const char *cgroup)
{
	struct process_id id = { .start_time = record->key.start_time,
				 .pid = (int32_t)record->key.pid,
				 .exec_id = record->key.exec_id };
	struct process *process;
	char text[COMM_SIZE];
	const char *comm;

	fill_text(text, sizeof(text), comm_of(record, image));
	comm = *text ? text : NULL;
	if (image) {
		comm = admit(&image->comms, comm, record->first_time);
		cgroup = admit(&image->cgroups, cgroup, record->first_time);
	}

	memcpy(id.host, profile->window.host, sizeof(id.host));
	memcpy(id.boot_id, profile->window.boot_id, sizeof(id.boot_id));
	id.label_set = label_set_of(comm, cgroup);
	process = processes_put(&profile->processes, &id);

	if (!process->labels[LABEL_COMM])
		process->labels[LABEL_COMM] = xstrdup(comm);
	if (!process->labels[LABEL_CGROUP] && cgroup)
		label_by_cgroup_path(process, cgroup);
	if (image && image->exe && (!record->key.in_exec || !process->labels[LABEL_EXE]))
		replace_text(&process->labels[LABEL_EXE], image->exe);
	return process;
}
