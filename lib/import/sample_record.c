/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/sample_record.h"

#include "lib/kernel/filters.h"

#define FORMAT_LOST (1U << 4)
#define ENTRY_SIZE 24

#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define TRAILER_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_AFTER_TIME (PERF_SAMPLE_ID | TRAILER_AFTER_ID | PERF_SAMPLE_IDENTIFIER)

static uint64_t word_at(struct cursor body, uint64_t index)
{
	take_array(&body, index, sizeof(uint64_t));
	return take_u64(&body);
}

static uint64_t word_from_end(struct cursor body, uint64_t index)
{
	take_bytes(&body, body.left - (index + 1) * sizeof(uint64_t));
	return take_u64(&body);
}

/* Returns the event id in a record. perf makes all events keep their id in the same place. */
static uint64_t id_of(uint64_t fields, uint32_t type, struct cursor body)
{
	if (type == PERF_RECORD_SAMPLE)
		return word_at(body, fields & PERF_SAMPLE_IDENTIFIER
					     ? 0
					     : __builtin_popcountll(fields & FIELDS_BEFORE_ID));
	return word_from_end(body, fields & PERF_SAMPLE_IDENTIFIER
					   ? 0
					   : __builtin_popcountll(fields & TRAILER_AFTER_ID));
}

/* Returns a record's event. Records that perf makes up have id 0 and the first event's layout. */
static const struct recorded_event *event_of(const struct recording *recording, uint32_t type,
					     struct cursor body)
{
	const struct recorded_event *first = recording->events;
	const struct event_id *known;
	uint64_t id;

	if (recording->event_count < 2 ||
	    !(first->attributes.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return first;

	id = id_of(first->attributes.sample_type, type, body);
	known = dict_get(&recording->ids, &id);
	if (known)
		return &recording->events[known->event];
	return id && type == PERF_RECORD_SAMPLE ? NULL : first;
}

uint64_t record_time(const struct recording *recording, uint32_t type, struct cursor body)
{
	const struct recorded_event *event = event_of(recording, type, body);
	uint64_t fields = event ? event->attributes.sample_type : 0;

	if (!(fields & PERF_SAMPLE_TIME))
		return NO_TIME;
	if (type == PERF_RECORD_SAMPLE)
		return word_at(body,
			       __builtin_popcountll(fields & (PERF_SAMPLE_IDENTIFIER |
							      PERF_SAMPLE_IP | PERF_SAMPLE_TID)));
	if (!event->attributes.sample_id_all)
		return NO_TIME;
	return word_from_end(body, __builtin_popcountll(fields & TRAILER_AFTER_TIME));
}

uint64_t record_clock_time(struct record_clock *clock, const struct recording *recording,
			   uint32_t type, struct cursor body)
{
	uint64_t time = record_time(recording, type, body);

	if (time == NO_TIME)
		return type == PERF_RECORD_SAMPLE ? clock->next++ : clock->next;
	if (type == PERF_RECORD_SAMPLE)
		*clock = (struct record_clock){ .next = time + 1, .timed = true };
	return time;
}

static uint64_t take_if(struct cursor *body, uint64_t present, uint64_t otherwise)
{
	return present ? take_u64(body) : otherwise;
}

static void skip_counts(struct cursor *body, uint64_t format)
{
	uint64_t values = take_if(body, format & PERF_FORMAT_GROUP, 1);
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

	take_array(body, __builtin_popcountll(format & times), sizeof(uint64_t));
	take_array(body, values,
		   (1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST))) *
			   sizeof(uint64_t));
}

static enum context context_of_mode(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return CONTEXT_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
		return CONTEXT_HYPERVISOR;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return CONTEXT_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return CONTEXT_GUEST_USER;
	default:
		return CONTEXT_USER;
	}
}

/*
 * Returns CONTEXT_COUNT for an unknown marker, such as deferred unwinding's, which no frame
 * follows.
 */
static enum context context_of_marker(uint64_t marker)
{
	static const uint64_t markers[CONTEXT_COUNT] = {
		[CONTEXT_HYPERVISOR] = PERF_CONTEXT_HV,
		[CONTEXT_KERNEL] = PERF_CONTEXT_KERNEL,
		[CONTEXT_USER] = PERF_CONTEXT_USER,
		[CONTEXT_GUEST_KERNEL] = PERF_CONTEXT_GUEST_KERNEL,
		[CONTEXT_GUEST_USER] = PERF_CONTEXT_GUEST_USER,
		[CONTEXT_GUEST] = PERF_CONTEXT_GUEST,
	};
	enum context context = 0;

	while (context < CONTEXT_COUNT && markers[context] != marker)
		context++;
	return context;
}

/* Inserts a frame in its context. Contexts nearly always come in order, so nothing has to move. */
static void add_frame(struct sample *sample, size_t count, enum context context, uint64_t address)
{
	size_t later = 0;

	for (enum context outer = context + 1; outer < CONTEXT_COUNT; outer++)
		later += sample->depth[outer];
	if (later)
		memmove(&sample->frames[count - later + 1], &sample->frames[count - later],
			later * sizeof(uint64_t));
	sample->frames[count - later] = address;
	sample->depth[context]++;
}

/* Reads a call chain into the sample, and returns the number of frames. */
static size_t take_frames(struct cursor *body, enum context context, struct sample *sample)
{
	uint64_t length = take_u64(body);
	struct cursor chain = take_cursor(body, min(length, UINT16_MAX) * sizeof(uint64_t));
	size_t count = 0;

	while (chain.left) {
		uint64_t word = take_u64(&chain);

		if (word >= (uint64_t)PERF_CONTEXT_MAX)
			context = context_of_marker(word);
		else if (context == CONTEXT_COUNT || count == SAMPLE_MAX_FRAMES)
			sample->flags |= SAMPLE_STACK_CUT;
		else
			add_frame(sample, count++, context, word);
	}
	return count;
}

/* Converts a branch's flags from a big-endian compiler, which fills a word from the top. */
static uint64_t reorder_flags(uint64_t word)
{
	static const int widths[] = { 1, 1, 1, 1, 16, 4, 2 };
	uint64_t flags = 0;
	int at = 0;

	for (size_t i = 0; i < LENGTH(widths); at += widths[i++])
		flags |= (word << at >> (64 - widths[i])) << at;
	return flags;
}

static void take_entries(struct cursor *body, uint64_t filter, struct sample *sample)
{
	uint64_t count = take_u64(body);
	struct cursor entries;

	take_if(body, filter & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
	entries = take_cursor(body, min(count, UINT16_MAX) * ENTRY_SIZE);
	if (entries.overrun)
		return;

	sample->entry_count = min(count, SAMPLE_MAX_ENTRIES);
	sample->surplus_entries = count - sample->entry_count;
	if (!entries.swapped) {
		/* gcc would turn a memcpy of this size into an instruction that is slow to start.
		 */
		memmove(sample->entries, entries.next, sample->entry_count * sizeof(struct entry));
		return;
	}

	for (size_t i = 0; i < sample->entry_count; i++) {
		uint64_t words[3];

		words[0] = take_u64(&entries);
		words[1] = take_u64(&entries);
		words[2] = reorder_flags(take_u64(&entries));
		memcpy(&sample->entries[i], words, sizeof(words));
	}
}

static void take_counters(struct cursor *body, struct sample *sample)
{
	for (size_t i = 0; i < sample->entry_count; i++)
		sample->entries[i].counters = take_u64(body);
	take_array(body, sample->surplus_entries, sizeof(uint64_t));
	sample->flags |= SAMPLE_COUNTERS;
}

/* A set of registers begins with a word that is 0 if the rest is missing. */
static struct cursor take_register_set(struct cursor *body, uint64_t mask)
{
	return take_cursor(body,
			   take_u64(body) ? __builtin_popcountll(mask) * sizeof(uint64_t) : 0);
}

static void take_power_registers(struct cursor *body, const struct perf_event_attr *attributes,
				 struct sample *sample)
{
	uint64_t fields = attributes->sample_type, mask = attributes->sample_regs_intr;
	uint64_t words = PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;
	struct cursor values;
	uint64_t size;

	if (fields & PERF_SAMPLE_REGS_USER)
		take_register_set(body, attributes->sample_regs_user);
	size = take_if(body, fields & PERF_SAMPLE_STACK_USER, 0);
	take_bytes(body, size);
	take_if(body, size, 0);
	take_array(body, __builtin_popcountll(fields & words), sizeof(uint64_t));

	for (values = take_register_set(body, mask); values.left; mask &= mask - 1) {
		unsigned int number = __builtin_ctzll(mask) - PERF_FIRST_PMU_REGISTER;
		uint64_t value = take_u64(&values);

		if (number < REGISTER_COUNT) {
			sample->registers[number] = value;
			sample->register_mask |= 1U << number;
		}
	}
}

/* Reads the fields at the start of a sample record, and returns the sampled address. */
static uint64_t take_head(struct cursor *body, const struct perf_event_attr *attributes,
			  struct sample *sample)
{
	uint64_t fields = attributes->sample_type, address;
	uint64_t unused = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | TRAILER_AFTER_ID;

	take_if(body, fields & PERF_SAMPLE_IDENTIFIER, 0);
	address = take_if(body, fields & PERF_SAMPLE_IP, 0);
	if (fields & PERF_SAMPLE_TID) {
		sample->process.pid = take_u32(body);
		sample->tid = take_u32(body);
	}
	sample->time = take_if(body, fields & PERF_SAMPLE_TIME, NO_TIME);
	take_array(body, __builtin_popcountll(fields & unused), sizeof(uint64_t));
	sample->period = take_if(body, fields & PERF_SAMPLE_PERIOD,
				 attributes->freq ? 0 : attributes->sample_period);
	if (fields & PERF_SAMPLE_READ)
		skip_counts(body, attributes->read_format);
	return address;
}

int sample_record_parse(const struct recording *recording, uint16_t misc, struct cursor body,
			struct sample *sample, struct cursor *rest)
{
	const struct recorded_event *event = event_of(recording, PERF_RECORD_SAMPLE, body);
	enum context context = context_of_mode(misc);
	uint64_t fields, address;
	size_t frames = 0;

	if (!event)
		return -EBADMSG;

	fields = event->attributes.sample_type;
	memset(sample, 0, offsetof(struct sample, entries));
	sample->process.pid = (uint32_t)-1;
	sample->process.event = event - recording->events;
	sample->flags = filter_sample_flags(&event->attributes);
	if (context == CONTEXT_GUEST_KERNEL || context == CONTEXT_GUEST_USER)
		sample->flags |= SAMPLE_GUEST;

	address = take_head(&body, &event->attributes, sample);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		frames = take_frames(&body, context, sample);
	if (!frames && (fields & PERF_SAMPLE_IP))
		add_frame(sample, 0, context, address);
	if (fields & PERF_SAMPLE_RAW)
		take_bytes(&body, take_u32(&body));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		take_entries(&body, event->attributes.branch_sample_type, sample);
	if ((fields & PERF_SAMPLE_BRANCH_STACK) && event->counters_follow)
		take_counters(&body, sample);
	*rest = body;
	if ((fields & PERF_SAMPLE_REGS_INTR) && (fields & PERF_SAMPLE_IP) &&
	    startswith(recording->architecture, "ppc"))
		take_power_registers(&body, &event->attributes, sample);

	if (!event->attributes.exclude_kernel)
		sample_drop_repeated_record(sample, sample->flags);

	/* A call stack that fills the hardware's record may have lost its outer calls. */
	if ((sample->flags & SAMPLE_CALL_STACK) && recording->depth &&
	    sample->entry_count >= recording->depth)
		sample->flags |= SAMPLE_STACK_CUT;
	return body.overrun ? -EBADMSG : 0;
}
