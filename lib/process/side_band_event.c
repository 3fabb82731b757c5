/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/side_band_event.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "lib/base/text.h"

#define DELETED_SUFFIX " (deleted)"

static void add(struct side_band_events *events, struct side_band_event event)
{
	event.order = events->count;
	*APPEND(events->items, events->count) = event;
}

static bool is_anonymous(const char *name)
{
	static const char *const prefixes[] = {
		"//anon", "//toolong", "//enomem", "/anon_hugepage", "/dev/zero",
		"/SYSV",  "[anon",     "[heap]",   "[stack",         "/memfd:doublemapper",
	};

	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (startswith(name, prefixes[i]))
			return true;
	return !*name;
}

struct mapped_file *mapped_file_named(const char *name)
{
	size_t length = strlen(name), suffix = strlen(DELETED_SUFFIX);
	struct mapped_file *file;

	if (is_anonymous(name))
		return NULL;

	file = mapped_file_new(name);
	if (length > suffix && streq(name + length - suffix, DELETED_SUFFIX))
		file->path[length - suffix] = '\0';
	return file;
}

void build_id_from_perf(const uint8_t *bytes, size_t size, char text[BUILD_ID_TEXT_SIZE])
{
	static const uint8_t padding[4];

	if (size == 0 || size > PERF_BUILD_ID_SIZE) {
		size = PERF_BUILD_ID_SIZE;
		while (size &&
		       memcmp(bytes + size - sizeof(padding), padding, sizeof(padding)) == 0)
			size -= sizeof(padding);
	}
	hex_encode(bytes, size, text);
}

/* Parses the fields that MMAP2 adds to MMAP. Returns false if the mapping is not code. */
static bool parse_identity(uint16_t misc, struct cursor *body, struct mapped_file *identity)
{
	uint32_t protection;

	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *field = take_bytes(body, 4 + PERF_BUILD_ID_SIZE);

		if (field)
			build_id_from_perf(field + 4, field[0], identity->build_id);
	} else {
		uint32_t major = take_u32(body), minor = take_u32(body);

		identity->device = makedev(major, minor);
		identity->inode = take_u64(body);
		identity->generation = take_u64(body);
	}

	protection = take_u32(body);
	take_u32(body);
	return !protection || (protection & PROT_EXEC);
}

/*
 * perf calls the kernel "[kernel.kallsyms]_text", and gives that symbol's address as the offset.
 * Offsets from there stay the same from boot to boot.
 */
static const char *adjust_kernel(struct region *region, const char *name)
{
	if (!startswith(name, KERNEL_PATH)) {
		region->offset = 0;
		return name;
	}
	if (region->offset >= region->start && region->offset < region->end)
		region->start = region->offset;
	region->offset = 0;
	return KERNEL_PATH;
}

static int parse_map(struct side_band_events *events, const struct perf_event_header *header,
		     struct cursor *body, struct side_band_event event)
{
	unsigned int mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool code = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
	struct region *region = &event.region;
	struct mapped_file identity = { 0 };
	const char *name;

	take_u32(body);
	region->start = take_u64(body);
	region->end = region->start + min(take_u64(body), UINT64_MAX - region->start);
	region->offset = take_u64(body);
	region->since = region->certain = event.time;
	if (header->type == PERF_RECORD_MMAP2)
		code &= parse_identity(header->misc, body, &identity);
	name = take_text(body);
	if (body->overrun)
		return -EBADMSG;
	if (!code || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;

	event.kind = mode == PERF_RECORD_MISC_KERNEL ? SIDE_BAND_KERNEL_MAP : SIDE_BAND_MAP;
	if (event.kind == SIDE_BAND_KERNEL_MAP)
		name = adjust_kernel(region, name);
	if (event.kind == SIDE_BAND_KERNEL_MAP && !region->start)
		return 0; /* the recorder was not allowed to see the address */
	region->file = mapped_file_named(name);
	if (region->file) {
		identity.references = region->file->references;
		memcpy(region->file, &identity, offsetof(struct mapped_file, path));
	}
	add(events, event);
	return 0;
}

static int parse_comm(struct side_band_events *events, uint16_t misc, struct cursor *body,
		      struct side_band_event event)
{
	int32_t thread = take_u32(body);

	event.kind = misc & PERF_RECORD_MISC_COMM_EXEC ? SIDE_BAND_EXEC : SIDE_BAND_RENAME;
	fill_text(event.comm, sizeof(event.comm), take_text(body));
	if (body->overrun)
		return -EBADMSG;
	if (thread == event.pid || event.kind == SIDE_BAND_EXEC)
		add(events, event);
	return 0;
}

static int parse_fork(struct side_band_events *events, uint16_t misc, struct cursor *body,
		      struct side_band_event event)
{
	event.kind = SIDE_BAND_FORK;
	event.parent = take_u32(body);
	if (body->overrun)
		return -EBADMSG;

	/* perf makes up a fork, so marked, for each process that was already running. */
	if (event.pid != event.parent && !(misc & PERF_RECORD_MISC_FORK_EXEC))
		add(events, event);
	return 0;
}

struct region bpf_region(uint64_t address, uint64_t size, const char *name)
{
	AUTO_FREE char *path = xasprintf(BPF_PREFIX "%s", name);

	return (struct region){ .start = address,
				.end = address + min(size, UINT64_MAX - address),
				.file = mapped_file_new(path) };
}

static int parse_kernel_symbol(struct side_band_events *events, struct cursor *body, uint64_t time)
{
	struct side_band_event event = { .kind = SIDE_BAND_BPF, .time = time };
	uint64_t address = take_u64(body);
	uint32_t size = take_u32(body);
	uint16_t type = take_u16(body);
	uint16_t flags = take_u16(body);
	const char *name = take_text(body);

	if (body->overrun)
		return -EBADMSG;
	if (!address || type != PERF_RECORD_KSYMBOL_TYPE_BPF ||
	    (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		return 0;

	event.region = bpf_region(address, size, name);
	event.region.since = event.region.certain = time;
	add(events, event);
	return 0;
}

int side_band_events_parse(struct side_band_events *events, const struct perf_event_header *header,
			   struct cursor body, uint64_t time)
{
	struct side_band_event event = { .time = time };

	if (header->type == PERF_RECORD_KSYMBOL)
		return parse_kernel_symbol(events, &body, time);

	event.pid = (int32_t)take_u32(&body);
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_map(events, header, &body, event);
	case PERF_RECORD_COMM:
		return parse_comm(events, header->misc, &body, event);
	case PERF_RECORD_FORK:
		return parse_fork(events, header->misc, &body, event);
	default:
		return 0;
	}
}

void side_band_events_add_lost(struct side_band_events *events, uint64_t since, uint64_t time)
{
	add(events, (struct side_band_event){
			    .kind = SIDE_BAND_LOST, .time = time, .region.since = since });
}

void side_band_events_clear(struct side_band_events *events)
{
	for (size_t i = 0; i < events->count; i++)
		mapped_file_release(events->items[i].region.file);
	free(events->items);
	*events = (struct side_band_events){ 0 };
}
