/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/recording.h"

#include "lib/kernel/filters.h"
#include "lib/process/side_band_event.h"

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_CPU_DESCRIPTION = 8,
	FEATURE_EVENT_DESCRIPTION = 12,
	FEATURE_GROUPS = 17,
	FEATURE_CPU_CAPABILITIES = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_PMU_CAPABILITIES = 31,
};

enum piped_record {
	PIPED_ATTRIBUTES = 64,
	PIPED_BUILD_ID = 67,
	PIPED_EVENT_UPDATE = 78,
	PIPED_FEATURE = 80,
};

#define RECORD_ID_INDEX 69
#define RECORD_AUXTRACE 71

#define UPDATE_NAME 2
#define MISC_BUILD_ID_SIZE (1 << 15)

/* Bits of the attributes' flag word. */
enum attribute_bit {
	BIT_EXCLUDE_USER = 4,
	BIT_EXCLUDE_KERNEL = 5,
	BIT_FREQUENCY = 10,
	BIT_SAMPLE_ID_ALL = 18,
	BIT_COMM_EXEC = 24,
};

void recording_clear(struct recording *recording)
{
	free_pointer(&recording->events);
	dict_clear(&recording->ids);
	dict_clear(&recording->build_ids);
}

/* Tests a flag of perf_event_attr. A big-endian compiler fills bit fields from the top. */
static bool flag(const struct recording *recording, uint64_t flags, enum attribute_bit bit)
{
	return flags >> (recording->swapped ? 63 - bit : bit) & 1;
}

/* Parses a perf_event_attr of any size. Fields that an older perf did not have read as 0. */
static struct perf_event_attr parse_attributes(const struct recording *recording, struct cursor in)
{
	struct perf_event_attr attributes = { .type = take_u32(&in) };
	uint64_t flags;

	attributes.size = take_u32(&in);
	attributes.config = take_u64(&in);
	attributes.sample_period = take_u64(&in);
	attributes.sample_type = take_u64(&in);
	attributes.read_format = take_u64(&in);
	flags = take_u64(&in);
	take_bytes(&in, offsetof(struct perf_event_attr, branch_sample_type) -
				offsetof(struct perf_event_attr, wakeup_events));
	attributes.branch_sample_type = take_u64(&in);
	attributes.sample_regs_user = take_u64(&in);
	take_u64(&in);
	attributes.sample_regs_intr = take_u64(&in);

	attributes.exclude_user = flag(recording, flags, BIT_EXCLUDE_USER);
	attributes.exclude_kernel = flag(recording, flags, BIT_EXCLUDE_KERNEL);
	attributes.freq = flag(recording, flags, BIT_FREQUENCY);
	attributes.sample_id_all = flag(recording, flags, BIT_SAMPLE_ID_ALL);
	attributes.comm_exec = flag(recording, flags, BIT_COMM_EXEC);
	return attributes;
}

/* Gives an event a name that serves until the recording supplies one. */
static void name_by_number(struct recorded_event *event)
{
	const struct perf_event_attr *attributes = &event->attributes;

	if (attributes->type == PERF_TYPE_HARDWARE &&
	    attributes->config == PERF_COUNT_HW_CPU_CYCLES)
		fill_text(event->name, sizeof(event->name), "cycles");
	else
		snprintf(event->name, sizeof(event->name), "type %u, config 0x%" PRIx64,
			 attributes->type, (uint64_t)attributes->config);
}

int recording_add_event(struct recording *recording, struct cursor attributes, struct cursor ids)
{
	struct recorded_event *event;

	if (attributes.left < PERF_ATTR_SIZE_VER0)
		return fail(-EBADMSG, "the description of an event is cut short");
	if (recording->event_count == MAX_EVENTS)
		return fail(-E2BIG, "it has more than %d events", MAX_EVENTS);

	while (ids.left >= sizeof(uint64_t)) {
		uint64_t id = take_u64(&ids);

		((struct event_id *)dict_put(&recording->ids, &id))->event = recording->event_count;
	}

	event = APPEND(recording->events, recording->event_count);
	event->attributes = parse_attributes(recording, attributes);
	event->leader = recording->event_count - 1;
	name_by_number(event);
	return 0;
}

static void add_build_id(struct recording *recording, uint16_t misc, struct cursor body)
{
	unsigned int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const uint8_t *field = take_bytes(&body, sizeof(uint32_t))
				       ? take_bytes(&body, PERF_BUILD_ID_SIZE + 4)
				       : NULL;
	const char *path = take_text(&body);
	struct recorded_build_id *known;
	char text[BUILD_ID_TEXT_SIZE];
	struct digest key;

	if (!field || body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return;

	build_id_from_perf(field, misc & MISC_BUILD_ID_SIZE ? field[PERF_BUILD_ID_SIZE] : 0, text);
	if (mode == PERF_RECORD_MISC_KERNEL && startswith(base_name(path), "vmlinux"))
		path = KERNEL_PATH;

	key = digest_of(path);
	known = dict_put(&recording->build_ids, &key);
	known->ambiguous |= *known->text && !streq(known->text, text);
	fill_text(known->text, sizeof(known->text), text);
}

const char *recording_build_id(const struct recording *recording, const char *path)
{
	struct digest key = digest_of(path);
	const struct recorded_build_id *known = dict_get(&recording->build_ids, &key);

	return known && !known->ambiguous ? known->text : NULL;
}

static void add_build_ids(struct recording *recording, struct cursor section)
{
	while (section.left) {
		uint16_t misc, size;

		take_u32(&section);
		misc = take_u16(&section);
		size = take_u16(&section);
		add_build_id(recording, misc,
			     take_cursor(&section, size - sizeof(struct perf_event_header)));
	}
}

static void take_string(struct cursor *section, char *field, size_t size)
{
	struct cursor padded = take_cursor(section, take_u32(section));
	const char *text = take_text(&padded);

	if (*text)
		fill_text(field, size, text);
}

static void add_event_names(struct recording *recording, struct cursor section)
{
	uint32_t count = take_u32(&section), attributes_size = take_u32(&section);

	for (size_t i = 0; count == recording->event_count && i < count; i++) {
		uint32_t ids;

		take_bytes(&section, attributes_size);
		ids = take_u32(&section);
		take_string(&section, recording->events[i].name, sizeof(recording->events[i].name));
		take_array(&section, ids, sizeof(uint64_t));
	}
}

static void add_clock(struct recording *recording, struct cursor section)
{
	uint64_t wall, clock;

	take_u64(&section);
	wall = take_u64(&section);
	clock = take_u64(&section);
	if (!section.overrun)
		recording->wall_minus_clock = wall - clock;
}

static void add_groups(struct recording *recording, struct cursor section)
{
	for (uint32_t left = take_u32(&section); left && !section.overrun; left--) {
		uint64_t leader, members;

		take_bytes(&section, take_u32(&section));
		leader = take_u32(&section);
		members = take_u32(&section);
		for (size_t i = leader; i < min(leader + members, recording->event_count); i++)
			recording->events[i].leader = leader;
	}
}

static void take_capabilities(struct recording *recording, struct cursor *section)
{
	for (uint32_t left = take_u32(section); left && !section->overrun; left--) {
		char name[32] = "", value[32] = "";

		take_string(section, name, sizeof(name));
		take_string(section, value, sizeof(value));
		recording->has_capabilities = true;
		if (streq(name, "branches"))
			recording->depth = max(recording->depth, strtoul(value, NULL, 10));
		else if (streq(name, "branch_counter_nr"))
			recording->branch_counters = strtoul(value, NULL, 10);
	}
}

static void add_pmu_capabilities(struct recording *recording, struct cursor section)
{
	for (uint32_t left = take_u32(&section); left && !section.overrun; left--) {
		take_capabilities(recording, &section);
		take_bytes(&section, take_u32(&section));
	}
}

static bool is_counter(const struct recorded_event *event)
{
	return event->attributes.branch_sample_type & BRANCH_COUNTERS_BIT;
}

/*
 * Branch counters follow a sample's entries if any event of its group logs them. AMD accepts the
 * flag but writes none, which the PMU's capabilities show.
 */
void recording_settle(struct recording *recording)
{
	struct recorded_event *events = recording->events;

	if (recording->has_capabilities && !recording->branch_counters)
		return;

	for (size_t i = 0; i < recording->event_count; i++)
		events[events[i].leader].counters_follow |= is_counter(&events[i]);
	for (size_t i = 0; i < recording->event_count; i++)
		events[i].counters_follow = events[events[i].leader].counters_follow;
}

void recording_counters(const struct recording *recording, const struct recorded_event *event,
			struct sampling_config *sampling_config)
{
	for (size_t i = 0; event->counters_follow && i < recording->event_count; i++) {
		size_t used = strlen(sampling_config->counters);

		if (recording->events[i].leader != event->leader ||
		    !is_counter(&recording->events[i]) ||
		    used + strlen(",x") >= sizeof(sampling_config->counters))
			continue;
		snprintf(sampling_config->counters + used, sizeof(sampling_config->counters) - used,
			 "%s%s", used ? "," : "", recording->events[i].name);

		/* Replace the commas within a name such as cpu/event=0xc5,branch_type=counter/. */
		for (char *comma = sampling_config->counters + used + !!used;
		     (comma = strchr(comma, ','));)
			*comma = ' ';
	}
}

void recording_add_feature(struct recording *recording, uint64_t feature, struct cursor section)
{
	if (feature == FEATURE_BUILD_ID)
		add_build_ids(recording, section);
	else if (feature == FEATURE_HOSTNAME)
		take_string(&section, recording->host, sizeof(recording->host));
	else if (feature == FEATURE_CPU_DESCRIPTION)
		take_string(&section, recording->cpu_model, sizeof(recording->cpu_model));
	else if (feature == FEATURE_EVENT_DESCRIPTION)
		add_event_names(recording, section);
	else if (feature == FEATURE_ARCHITECTURE)
		take_string(&section, recording->architecture, sizeof(recording->architecture));
	else if (feature == FEATURE_GROUPS)
		add_groups(recording, section);
	else if (feature == FEATURE_CPU_CAPABILITIES)
		take_capabilities(recording, &section);
	else if (feature == FEATURE_PMU_CAPABILITIES)
		add_pmu_capabilities(recording, section);
	else if (feature == FEATURE_CLOCK_DATA)
		add_clock(recording, section);
}

static int add_piped_event(struct recording *recording, struct cursor body)
{
	struct cursor size_field = body;
	struct cursor attributes;

	take_u32(&size_field);
	attributes = take_cursor(&body, take_u32(&size_field) ?: PERF_ATTR_SIZE_VER0);
	return recording_add_event(recording, attributes, body);
}

static void update_event(struct recording *recording, struct cursor body)
{
	uint64_t kind = take_u64(&body), id = take_u64(&body);
	const struct event_id *known = dict_get(&recording->ids, &id);
	const char *name = take_text(&body);

	if (kind == UPDATE_NAME && known && *name)
		fill_text(recording->events[known->event].name, sizeof(recording->events->name),
			  name);
}

/* Counts perf's buffers from its id index: each entry has an id, a buffer, a CPU and a thread. */
static void count_parts(struct recording *recording, struct cursor body)
{
	for (uint64_t left = take_u64(&body); left && !body.overrun; left--) {
		uint64_t buffer;

		take_u64(&body);
		buffer = take_u64(&body);
		take_array(&body, 2, sizeof(uint64_t));
		if (!body.overrun)
			recording->part_count = max(recording->part_count, buffer + 1);
	}
}

int recording_add_record(struct recording *recording, const struct perf_event_header *header,
			 struct cursor body)
{
	uint64_t feature;

	switch (header->type) {
	case PIPED_ATTRIBUTES:
		return add_piped_event(recording, body);
	case PIPED_BUILD_ID:
		add_build_id(recording, header->misc, body);
		return 0;
	case PIPED_EVENT_UPDATE:
		update_event(recording, body);
		return 0;
	case PIPED_FEATURE:
		feature = take_u64(&body);
		recording_add_feature(recording, feature, body);
		return 0;
	case RECORD_ID_INDEX:
		count_parts(recording, body);
		return 0;
	case RECORD_AUXTRACE:
		recording->has_hardware_trace = true;
		return 0;
	default:
		return 0;
	}
}
