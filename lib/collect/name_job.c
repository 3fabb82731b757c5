/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/name_job.h"

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"
#include "lib/collect/locate.h"
#include "lib/symbols/elf_file.h"

#define WORKER_MEMORY (1 * GIB)
#define WORKER_CPU_SECONDS 120
#define MAX_NAME_LENGTH 4096

/* A report is a run of these, each followed by its fields. */
enum message {
	MESSAGE_TRYING = 1, /* index */
	MESSAGE_IDENTITY,   /* build id, fingerprint */
	MESSAGE_SEGMENT,    /* offset, address, size */
	MESSAGE_SYMBOL,     /* offset, size, name */
	MESSAGE_DONE,
	MESSAGE_FINISHED,
};

struct offsets {
	uint64_t *items;
	size_t count;
};

static int send_report(struct buffer *report)
{
	int r = write_all(WORKER_FD, report->data, report->size);

	buffer_consume(report, report->size);
	return r;
}

static int announce(struct buffer *report, size_t index)
{
	put_number(report, MESSAGE_TRYING);
	put_number(report, index);
	return send_report(report);
}

static int offset_order(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* By binary. The worker's exit frees them. */
static struct offsets *gather_offsets(const struct profile *profile)
{
	struct offsets *all = allocate(profile->binaries.count, sizeof(*all));

	FOR_EACH(const struct process, process, &profile->processes) {
		for (uint32_t place = 0; place < process->places.count; place++) {
			struct location location = profile_locate(profile, process, place);
			struct offsets *offsets;

			if (!location.binary)
				continue;
			offsets = &all[dict_number(&profile->binaries, location.binary)];
			*APPEND(offsets->items, offsets->count) = location_named_offset(&location);
		}
	}
	return all;
}

static void report_functions(struct buffer *report, const struct elf_file *file,
			     struct offsets *offsets)
{
	AUTO_FREE struct elf_function *functions = allocate(offsets->count, sizeof(*functions));

	sort_array(offsets->items, offsets->count, sizeof(uint64_t), offset_order);
	elf_file_functions(file, offsets->items, offsets->count, functions);

	for (size_t i = 0; i < offsets->count; i++) {
		const struct elf_function *function = &functions[i];

		if (!function->name || (i && function->name == functions[i - 1].name &&
					function->offset == functions[i - 1].offset))
			continue;
		put_number(report, MESSAGE_SYMBOL);
		put_number(report, function->offset);
		put_number(report, function->size);
		put_bytes(report, function->name, strnlen(function->name, MAX_NAME_LENGTH));
		put_text(report, "");
	}
}

/* perf keeps at most 20 bytes of a build id, and may have lost zeros from its end. */
static bool is_expected(const struct binary *binary, const struct elf_file *file)
{
	const char *rest = after_prefix(file->build_id, binary->build_id);

	return !*binary->build_id ||
	       (rest && (strlen(binary->build_id) == 2 * 20UL || !rest[strspn(rest, "0")]));
}

static void report_binary(struct buffer *report, const struct binary *binary, int fd,
			  struct offsets *offsets)
{
	CLEANUP(elf_file_free) struct elf_file *file = NULL;

	if (elf_file_open(fd, &file) < 0 || !is_expected(binary, file))
		return;

	put_number(report, MESSAGE_IDENTITY);
	put_text(report, file->build_id);
	put_number(report, elf_file_fingerprint(file));
	for (size_t i = 0; i < file->segment_count; i++) {
		put_number(report, MESSAGE_SEGMENT);
		put_number(report, file->segments[i].offset);
		put_number(report, file->segments[i].address);
		put_number(report, file->segments[i].size);
	}
	report_functions(report, file, offsets);
}

int name_job_run(void *context)
{
	const struct name_job *job = context;
	const struct dict *binaries = &job->profile->binaries;
	struct offsets *offsets = gather_offsets(job->profile);
	AUTO_BUFFER struct buffer report = { 0 };
	int fds[NAME_JOB_BINARIES] = { 0 };
	int r = 0;

	for (size_t i = 0; i < job->count && r >= 0; i++) {
		r = announce(&report, i);
		fds[i] = locate_binary(dict_row(binaries, job->binaries[i]), job->recorded_at);
	}

	r = r ?: worker_confine(WORKER_MEMORY, WORKER_CPU_SECONDS, true);
	for (size_t i = 0; i < job->count && r >= 0; i++) {
		r = announce(&report, i);
		if (fds[i] >= 0)
			report_binary(&report, dict_row(binaries, job->binaries[i]), fds[i],
				      &offsets[job->binaries[i]]);
		put_number(&report, MESSAGE_DONE);
	}

	put_number(&report, MESSAGE_FINISHED);
	return r ?: send_report(&report);
}

static void apply_identity(struct binary *binary, struct cursor *report)
{
	const char *build_id = take_text(report);
	uint64_t fingerprint = take_number(report);
	uint8_t bytes[BUILD_ID_MAX_SIZE];

	if (report->overrun || hex_decode(build_id, bytes, sizeof(bytes)) < 0)
		return;
	fill_text(binary->build_id, sizeof(binary->build_id), build_id);
	binary->fingerprint = fingerprint;
}

static void apply_segment(struct binary *binary, struct cursor *report)
{
	struct segment segment;

	segment.offset = take_number(report);
	segment.address = take_number(report);
	segment.size = take_number(report);
	if (!report->overrun)
		binary_add_segment(binary, &segment);
}

static void apply_symbol(struct binary *binary, struct cursor *report)
{
	uint64_t offset = take_number(report);
	uint64_t size = take_number(report);
	const char *name = take_text(report);

	if (!report->overrun)
		binary_add_symbol(binary, offset, size, name);
}

size_t name_job_apply(const struct name_job *job, struct cursor report, bool *done)
{
	size_t index = 0;

	while (report.left) {
		struct binary *binary = dict_row(&job->profile->binaries, job->binaries[index]);

		switch (take_number(&report)) {
		case MESSAGE_TRYING:
			index = least(take_number(&report), job->count - 1);
			break;
		case MESSAGE_IDENTITY:
			apply_identity(binary, &report);
			break;
		case MESSAGE_SEGMENT:
			apply_segment(binary, &report);
			break;
		case MESSAGE_SYMBOL:
			apply_symbol(binary, &report);
			break;
		case MESSAGE_DONE:
			done[job->binaries[index]] = true;
			break;
		case MESSAGE_FINISHED:
			return job->count;
		default:
			return index;
		}
	}
	return index;
}
