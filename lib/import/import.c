/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A recording is in order of time only within each CPU's share of it, and a sample needs all the
 * side-band events before it. So it is read twice, first for those events and then for the samples,
 * rather than sorted: memory does not grow with the number of samples.
 */
#include "lib/import/import.h"

#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/import/replay.h"
#include "lib/import/sample_record.h"
#include "lib/kernel/filters.h"
#include "lib/kernel/privileges.h"
#include "lib/naming/namer.h"
#include "lib/process/kernel_code.h"
#include "lib/worker/loop.h"

/* The memory for replay's tables. A batch stops at half of one, so the largest sample still fits.
 */
#define REPLAY_MEMORY (8 * MIB)
#define NAMING_PATIENCE (10 * MINUTE)
#define KERNEL_ALIGNMENT_32 (16 * MIB)

struct import {
	struct perf_file *file;
	struct recording *recording;
	struct side_band_events events;
	struct thread_names threads;
	struct user_stacks *user_stacks;
	struct program_settings settings;
	struct aggregator *aggregator;
	struct drain_target target;
	struct profiles profiles; /* one for each event */

	struct record_clock clock;
	uint64_t sample_count;
	struct replay_position middle;
	bool has_middle;
	struct replay_totals samples;
	uint64_t lost_records, lost_samples;
	uint64_t losses[LOSS_COUNT];
};

static void import_clear(struct import *import)
{
	user_stacks_free(import->user_stacks);
	perf_file_free(import->file);
	side_band_events_clear(&import->events);
	thread_names_clear(&import->threads);
	aggregator_free(import->aggregator);
	tracker_free(import->target.tracker);
	profiles_clear(&import->profiles);
}

static int take_side_band_event(const struct perf_event_header *header, struct cursor body,
				void *context)
{
	struct import *import = context;
	uint64_t time;

	if (!import->has_middle && import->file->stream_count == 1 &&
	    import->file->streams->middle) {
		import->middle = (struct replay_position){ import->sample_count, import->clock };
		import->has_middle = true;
	}
	if (header->type >= PERF_RECORD_MAX)
		return recording_add_record(import->recording, header, body);

	time = record_clock_time(&import->clock, import->recording, header->type, body);
	import->sample_count += header->type == PERF_RECORD_SAMPLE;
	thread_names_add(&import->threads, header, body, time);
	if (header->type == PERF_RECORD_LOST && take_bytes(&body, sizeof(uint64_t)))
		import->lost_records += take_u64(&body);
	else if (header->type == PERF_RECORD_LOST_SAMPLES)
		import->lost_samples += take_u64(&body);
	else if (header->type == PERF_RECORD_THROTTLE)
		import->losses[LOSS_THROTTLED]++;
	else if (header->type != PERF_RECORD_SAMPLE &&
		 side_band_events_parse(&import->events, header, body, time) < 0)
		import->losses[LOSS_MALFORMED]++;
	return 0;
}

static bool tells_execs(const struct import *import)
{
	for (size_t i = 0; i < import->recording->event_count; i++)
		if (import->recording->events[i].attributes.comm_exec)
			return true;
	for (size_t i = 0; i < import->events.count; i++)
		if (import->events.items[i].kind == SIDE_BAND_EXEC)
			return true;
	return false;
}

static void build_tracker(struct import *import)
{
	uint64_t *kernel_start = &import->target.kernel_start;

	*kernel_start = KERNEL_START_64;
	for (size_t i = 0; i < import->events.count; i++) {
		const struct side_band_event *event = &import->events.items[i];
		struct mapped_file *file = event->region.file;

		if (file && !*file->build_id)
			fill_text(file->build_id, sizeof(file->build_id),
				  recording_build_id(import->recording, file->path));
		if (event->kind == SIDE_BAND_KERNEL_MAP && event->region.start >= GIB &&
		    event->region.start <= UINT32_MAX)
			*kernel_start =
				min(*kernel_start, event->region.start & -KERNEL_ALIGNMENT_32);
	}

	import->target.tracker =
		tracker_new(tells_execs(import) ? TRACK_RECORDING : TRACK_OLD_RECORDING);
	tracker_apply(import->target.tracker, &import->events);
	thread_names_settle(&import->threads);
}

/* Adds an event's profile. A recording has no boot id, so a digest of its contents stands in. */
static void add_profile(struct import *import, const struct recorded_event *event, uint32_t callers)
{
	const struct perf_event_attr *attributes = &event->attributes;
	struct window window = { .sequence = import->profiles.count };
	struct sampling_config *sampling_config = &window.sampling_config;

	fill_text(window.host, sizeof(window.host), import->recording->host);
	snprintf(window.boot_id, sizeof(window.boot_id), "recording-%016" PRIx64,
		 import->file->identity.low);
	fill_text(sampling_config->source, sizeof(sampling_config->source), "replay");
	fill_text(sampling_config->event, sizeof(sampling_config->event), event->name);
	fill_text(sampling_config->cpu_model, sizeof(sampling_config->cpu_model),
		  import->recording->cpu_model);
	*(attributes->freq ? &sampling_config->frequency : &sampling_config->period) =
		attributes->sample_period;
	sampling_config->callers = attributes->sample_type & PERF_SAMPLE_BRANCH_STACK ? callers : 0;
	filter_describe(attributes, sampling_config);
	recording_counters(import->recording, event, sampling_config);
	*APPEND(import->profiles.items, import->profiles.count) = profile_new(&window);
}

static int replay(struct import *import)
{
	int r;

	for (size_t i = 0; i < import->recording->event_count; i++)
		add_profile(import, &import->recording->events[i], import->settings.callers);
	import->target.profiles = import->profiles.items;
	import->target.profile_count = import->profiles.count;

	import->user_stacks = user_stacks_new(import->file);
	r = replay_samples(&(struct replay){ import->file, import->sample_count,
					     import->has_middle ? &import->middle : NULL,
					     &import->threads, import->aggregator, &import->target,
					     import->user_stacks },
			   &import->samples);
	import->losses[LOSS_MALFORMED] += import->samples.malformed;
	return r;
}

/* perf does not note the sizes of the parts, so a missing one may or may not have been empty. */
static void warn_of_missing_parts(const struct perf_file *file, const char *name)
{
	uint64_t expected = file->recording.part_count;

	if (file->parts_found && file->parts_found < expected)
		log_warning("%s lacks %" PRIu64 " of its %" PRIu64
			    " parts, starting with data.%" PRIu64
			    "; unless those were empty, their samples are missing",
			    name, expected - file->parts_found, expected, file->first_missing_part);
}

static void warn(const struct import *import, const char *name)
{
	warn_of_missing_parts(import->file, name);
	user_stacks_warn(import->user_stacks, name);
	if (import->recording->has_hardware_trace)
		log_warning(
			"%s has a hardware trace, which was left out; perf inject --itrace turns "
			"it into samples",
			name);
	if (import->losses[LOSS_RECORDED])
		log_warning("perf lost %" PRIu64 " records while it recorded %s",
			    import->losses[LOSS_RECORDED], name);
	if (import->file->cut_short)
		log_warning("%s is cut short or damaged; its whole records up to there were kept",
			    name);
	if (import->losses[LOSS_MALFORMED])
		log_warning("%s has %" PRIu64 " malformed records, which were left out", name,
			    import->losses[LOSS_MALFORMED]);
	if (import->samples.oversized)
		log_warning("%" PRIu64
			    " samples have over %d entries; the older ones count as table_full",
			    import->samples.oversized, SAMPLE_MAX_ENTRIES);
	if (import->samples.times.first > import->samples.times.last)
		log_warning("%s has no samples", name);
}

static void date(const struct import *import, struct window *window)
{
	if (!import->clock.timed || import->samples.times.first > import->samples.times.last)
		return;

	window->duration = import->samples.times.last - import->samples.times.first;
	if (import->recording->wall_minus_clock) {
		window->start = import->samples.times.first + import->recording->wall_minus_clock;
		window->end = window->start + window->duration;
	}
}

static void name_kernel_code(struct import *import)
{
	CLEANUP(kernel_code_free)
	struct kernel_code *kernel = kernel_code_new(aggregator_programs(import->aggregator));

	for (size_t i = 0; i < import->profiles.count; i++)
		kernel_code_name(kernel, import->profiles.items[i]);
}

static void keep(struct profile *profile, void *context)
{
	struct profiles *into = context;

	*APPEND(into->items, into->count) = profile;
}

static int deliver(struct import *import, struct profiles *into)
{
	CLEANUP(sd_event_unref) sd_event *loop = NULL;
	CLEANUP(namer_free) struct namer *namer = NULL;
	bool first = true, empty = import->samples.times.first > import->samples.times.last;
	int r;

	r = loop_new(&loop);
	if (r < 0)
		return r;
	r = namer_new(loop, keep, into, &namer);
	if (r < 0)
		return r;

	for (size_t i = 0; i < import->profiles.count; i++) {
		struct profile *profile = import->profiles.items[i];

		if (!profile->processes.count && !(empty && first))
			continue;
		if (first)
			memcpy(profile->window.losses, import->losses, sizeof(import->losses));
		first = false;
		date(import, &profile->window);
		namer_submit(namer, TAKE(import->profiles.items[i]), import->file->written_at);
		namer_finish(namer, NAMING_PATIENCE);
	}
	return 0;
}

static int read_side_band(void *context)
{
	struct import *import = context;
	int r;

	r = perf_file_walk(import->file, "reading processes and mappings", take_side_band_event,
			   import);
	if (r < 0)
		return r;
	if (!import->recording->event_count)
		return fail(-EBADMSG, "it describes no event");

	recording_settle(import->recording);
	build_tracker(import);
	return 0;
}

static int load_programs(void *context)
{
	struct import *import = context;

	aggregator_free(TAKE(import->aggregator));
	return aggregator_open(&import->settings, &import->aggregator);
}

/* BPF is loaded during the first reading, and again if that finds a kernel of 32 bits. */
static int read_recording(struct import *import, const char *path, uint32_t callers)
{
	int r;

	r = perf_file_open(path, &import->file);
	if (r < 0)
		return r;
	r = check_bpf_privileges();
	if (r < 0)
		return r;

	import->recording = &import->file->recording;
	import->settings = (struct program_settings){ .program = REPLAY_PROGRAM,
						      .memory = REPLAY_MEMORY,
						      .kernel_start = KERNEL_START_64,
						      .callers = callers };
	r = run_both(read_side_band, import, load_programs, import);
	if (r < 0)
		return r;

	if (import->target.kernel_start != KERNEL_START_64) {
		import->settings.kernel_start = import->target.kernel_start;
		r = load_programs(import);
		if (r < 0)
			return r;
	}
	return replay(import);
}

int import_recording(const char *path, uint32_t callers, struct profiles *into)
{
	__attribute__((cleanup(import_clear))) struct import import = { 0 };
	const char *name = streq(path, "-") ? "standard input" : path;
	int r;

	r = read_recording(&import, path, callers);
	if (r < 0)
		return fail(r, "cannot import %s: %s", name, error_text(r));

	name_kernel_code(&import);
	aggregator_free(TAKE(import.aggregator));

	/* Take the larger: newer versions of perf report lost records again as lost samples. */
	import.losses[LOSS_RECORDED] = max(import.lost_records, import.lost_samples);
	warn(&import, name);
	progress_stage(0, "reading names");
	return deliver(&import, into);
}
