/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/notice.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "lib/base/text.h"

#define DELETED_SUFFIX " (deleted)"

static void add(struct notices *notices, struct notice notice)
{
	notice.order = notices->count;
	*APPEND(notices->items, notices->count) = notice;
}

static bool is_anonymous(const char *name)
{
	static const char *const prefixes[] = {
		"//anon", "//toolong", "//enomem", "/anon_hugepage", "/dev/zero",
		"/SYSV",  "[anon",     "[heap]",   "[stack",         "/memfd:doublemapper",
	};

	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (after_prefix(name, prefixes[i]))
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
	if (length > suffix && same_text(name + length - suffix, DELETED_SUFFIX))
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

/* The part that MMAP2 adds. Gives false if the mapping is not code. */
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
	if (!after_prefix(name, KERNEL_PATH)) {
		region->offset = 0;
		return name;
	}
	if (region->offset >= region->start && region->offset < region->end)
		region->start = region->offset;
	region->offset = 0;
	return KERNEL_PATH;
}

static int parse_map(struct notices *notices, const struct perf_event_header *header,
		     struct cursor *body, struct notice notice)
{
	unsigned int mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool code = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
	struct region *region = &notice.region;
	struct mapped_file identity = { 0 };
	const char *name;

	take_u32(body);
	region->start = take_u64(body);
	region->end = region->start + least(take_u64(body), UINT64_MAX - region->start);
	region->offset = take_u64(body);
	region->since = region->certain = notice.time;
	if (header->type == PERF_RECORD_MMAP2)
		code &= parse_identity(header->misc, body, &identity);
	name = take_text(body);
	if (body->overrun)
		return -EBADMSG;
	if (!code || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;

	notice.kind = mode == PERF_RECORD_MISC_KERNEL ? NOTICE_KERNEL_MAP : NOTICE_MAP;
	if (notice.kind == NOTICE_KERNEL_MAP)
		name = adjust_kernel(region, name);
	if (notice.kind == NOTICE_KERNEL_MAP && !region->start)
		return 0; /* the recorder was not allowed to see the address */
	region->file = mapped_file_named(name);
	if (region->file) {
		identity.references = region->file->references;
		memcpy(region->file, &identity, offsetof(struct mapped_file, path));
	}
	add(notices, notice);
	return 0;
}

static int parse_comm(struct notices *notices, uint16_t misc, struct cursor *body,
		      struct notice notice)
{
	int32_t thread = take_u32(body);

	notice.kind = misc & PERF_RECORD_MISC_COMM_EXEC ? NOTICE_EXEC : NOTICE_RENAME;
	fill_text(notice.comm, sizeof(notice.comm), take_text(body));
	if (body->overrun)
		return -EBADMSG;
	if (thread == notice.pid || notice.kind == NOTICE_EXEC)
		add(notices, notice);
	return 0;
}

static int parse_fork(struct notices *notices, uint16_t misc, struct cursor *body,
		      struct notice notice)
{
	notice.kind = NOTICE_FORK;
	notice.parent = take_u32(body);
	if (body->overrun)
		return -EBADMSG;

	/* perf makes up a fork, so marked, for each process that was already running. */
	if (notice.pid != notice.parent && !(misc & PERF_RECORD_MISC_FORK_EXEC))
		add(notices, notice);
	return 0;
}

struct region bpf_region(uint64_t address, uint64_t size, const char *name)
{
	AUTO_FREE char *path = format_text(BPF_PREFIX "%s", name);

	return (struct region){ address, address + least(size, UINT64_MAX - address),
				.file = mapped_file_new(path) };
}

static int parse_kernel_symbol(struct notices *notices, struct cursor *body, uint64_t time)
{
	struct notice notice = { .kind = NOTICE_BPF, .time = time };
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

	notice.region = bpf_region(address, size, name);
	notice.region.since = notice.region.certain = time;
	add(notices, notice);
	return 0;
}

int notices_parse(struct notices *notices, const struct perf_event_header *header,
		  struct cursor body, uint64_t time)
{
	struct notice notice = { .time = time };

	if (header->type == PERF_RECORD_KSYMBOL)
		return parse_kernel_symbol(notices, &body, time);

	notice.pid = (int32_t)take_u32(&body);
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_map(notices, header, &body, notice);
	case PERF_RECORD_COMM:
		return parse_comm(notices, header->misc, &body, notice);
	case PERF_RECORD_FORK:
		return parse_fork(notices, header->misc, &body, notice);
	default:
		return 0;
	}
}

void notices_add_lost(struct notices *notices, uint64_t since, uint64_t time)
{
	add(notices, (struct notice){ .kind = NOTICE_LOST, .time = time, .region.since = since });
}

static int notice_order(const void *left, const void *right)
{
	const struct notice *a = left, *b = right;

	return compare_numbers(a->time, b->time) ?: compare_numbers(a->order, b->order);
}

void notices_sort(struct notices *notices)
{
	sort_array(notices->items, notices->count, sizeof(struct notice), notice_order);
}

void notices_clear(struct notices *notices)
{
	for (size_t i = 0; i < notices->count; i++)
		mapped_file_release(notices->items[i].region.file);
	free(notices->items);
	*notices = (struct notices){ 0 };
}
