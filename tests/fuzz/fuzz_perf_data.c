/* SPDX-License-Identifier: BSD-2-Clause */
/* Both passes of an import, up to where BPF would take the samples. */
#include "lib/import/perf_file.h"
#include "lib/import/sample_record.h"
#include "lib/import/user_stacks.h"
#include "tests/fuzz/fuzz.h"

struct reading {
	struct recording *recording;
	struct side_band_events events;
	struct tracker *tracker;
	struct user_stacks *stacks;
};

static int take_side_band_event(const struct perf_event_header *header, struct cursor body,
				void *context)
{
	struct reading *reading = context;

	if (header->type >= PERF_RECORD_MAX)
		return recording_add_record(reading->recording, header, body);
	side_band_events_parse(&reading->events, header, body,
			       record_time(reading->recording, header->type, body));
	return 0;
}

static int take_sample(const struct perf_event_header *header, struct cursor body, void *context)
{
	static struct sample sample;
	struct reading *reading = context;
	size_t frames = 0;
	struct cursor rest;

	if (header->type != PERF_RECORD_SAMPLE ||
	    sample_record_parse(reading->recording, header->misc, body, &sample, &rest) < 0)
		return 0;

	/* With no mappings, this reads no file. fuzz_stack_copy goes further. */
	if (reading->stacks)
		user_stacks_unwind(reading->stacks, NULL, rest, &sample);
	for (size_t i = 0; i < CONTEXT_COUNT; i++)
		frames += sample.depth[i];
	require(frames <= SAMPLE_MAX_FRAMES && sample.entry_count <= SAMPLE_MAX_ENTRIES);
	require(sample.process.event < reading->recording->event_count);
	process_image_region(
		tracker_find(reading->tracker, (int32_t)sample.process.pid, sample.time),
		sample.frames[0], (struct span){ sample.time, sample.time });
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(perf_file_free) struct perf_file *file = NULL;
	struct reading reading = { 0 };
	struct sampling_config sampling_config = { 0 };

	if (perf_file_open(as_file(data, size), &file) < 0)
		return 0;

	reading.recording = &file->recording;
	reading.tracker = tracker_new(size % 2 ? TRACK_RECORDING : TRACK_OLD_RECORDING);
	if (perf_file_walk(file, "reading", take_side_band_event, &reading) >= 0 &&
	    file->recording.event_count) {
		recording_settle(&file->recording);
		recording_counters(&file->recording, file->recording.events, &sampling_config);
		tracker_apply(reading.tracker, &reading.events);
		reading.stacks = user_stacks_new(file);
		perf_file_walk(file, "reading", take_sample, &reading);
		user_stacks_free(reading.stacks);
	}
	side_band_events_clear(&reading.events);
	tracker_free(reading.tracker);
	return 0;
}
