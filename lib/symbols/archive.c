/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/archive.h"

#include "lib/base/bytes.h"

#define SMALLEST_PAGE_SIZE (4 * KIB)
#define MAX_DIRECTORY_SIZE (64 * MIB)

#define END_SIGNATURE "PK\5\6"
#define END_64_SIGNATURE "PK\6\6"
#define ENTRY_SIGNATURE "PK\1\2"
#define LOCAL_SIGNATURE "PK\3\4"
#define SIGNATURE_SIZE 4

#define END_SIZE 22
#define END_64_SIZE 56
#define LOCATOR_64_SIZE 20
#define LOCAL_SIZE 30

#define METHOD_STORED 0
#define EXTRA_64 1

struct directory {
	uint64_t end; /* where it ends in the file */
	uint64_t size;
	uint64_t offset; /* where it begins, counted as the zip's writer counted */
};

void members_clear(struct members *members)
{
	for (size_t i = 0; i < members->count; i++)
		free(members->items[i].name);
	free(members->items);
	*members = (struct members){ 0 };
}

static struct cursor load(int fd, uint64_t offset, size_t size, struct buffer *into)
{
	ssize_t got = pread(fd, buffer_reserve(into, size), size, (off_t)offset);

	return (struct cursor){ into->data, got > 0 ? got : 0,
				.swapped = BYTE_ORDER == BIG_ENDIAN };
}

static bool take_signature(struct cursor *bytes, const char *signature)
{
	const uint8_t *found = take_bytes(bytes, SIGNATURE_SIZE);

	return found && memcmp(found, signature, SIGNATURE_SIZE) == 0;
}

static void read_end_64(int fd, struct directory *directory)
{
	uint64_t offset = directory->end - LOCATOR_64_SIZE - END_64_SIZE;
	AUTO_BUFFER struct buffer buffer = { 0 };
	struct cursor record = load(fd, offset, END_64_SIZE, &buffer);

	if (!take_signature(&record, END_64_SIGNATURE))
		return;
	take_bytes(&record, END_64_SIZE - SIGNATURE_SIZE - 2 * sizeof(uint64_t));
	directory->end = offset;
	directory->size = take_u64(&record);
	directory->offset = take_u64(&record);
}

/* A zip ends with a record that says where its directory is, and then with a comment. */
static struct directory find_directory(int fd, uint64_t file_size)
{
	uint64_t start = file_size - min(file_size, END_SIZE + UINT16_MAX);
	AUTO_BUFFER struct buffer buffer = { 0 };
	struct cursor tail = load(fd, start, file_size - start, &buffer);
	const uint8_t *found;

	while (tail.left && (found = memmem(tail.next, tail.left, END_SIGNATURE, SIGNATURE_SIZE))) {
		struct directory directory = { .end = start + (found - buffer.data) };
		struct cursor record;

		take_bytes(&tail, found - tail.next + SIGNATURE_SIZE);
		record = tail;
		take_array(&record, 4,
			   sizeof(uint16_t)); /* skips the counts of disks and entries */
		directory.size = take_u32(&record);
		directory.offset = take_u32(&record);
		take_bytes(&record, take_u16(&record));
		if (record.overrun || record.left)
			continue;
		read_end_64(fd, &directory);
		return directory;
	}
	return (struct directory){ 0 };
}

/* A figure that is too large for its field is in an extra one, with the others of its kind. */
static void widen(struct cursor extras, uint64_t *const figures[], size_t count)
{
	while (extras.left) {
		uint16_t kind = take_u16(&extras);
		struct cursor extra = take_cursor(&extras, take_u16(&extras));

		for (size_t i = 0; kind == EXTRA_64 && i < count; i++)
			if (*figures[i] == UINT32_MAX)
				*figures[i] = take_u64(&extra);
	}
}

/* Reads an entry of the directory. The offset is that of its local header, and the size is 0 if
 * it is compressed. */
static struct member take_entry(struct cursor *entries, struct cursor *name)
{
	uint16_t method, name_size, extras_size, comment_size;
	struct member member = { 0 };
	uint64_t packed_size;

	take_array(entries, 3, sizeof(uint16_t)); /* skips two versions and the flags */
	method = take_u16(entries);
	take_array(entries, 2, sizeof(uint32_t)); /* skips the time and the checksum */
	packed_size = take_u32(entries);
	member.size = take_u32(entries);
	name_size = take_u16(entries);
	extras_size = take_u16(entries);
	comment_size = take_u16(entries);
	take_array(entries, 2, sizeof(uint32_t)); /* skips the disk and the attributes */
	member.offset = take_u32(entries);

	*name = take_cursor(entries, name_size);
	widen(take_cursor(entries, extras_size),
	      (uint64_t *const[]){ &member.size, &packed_size, &member.offset }, 3);
	take_bytes(entries, comment_size);
	if (entries->overrun || method != METHOD_STORED || packed_size != member.size)
		member.size = 0;
	return member;
}

/* Gives the offset of the contents after a local header if they can be mapped as ELF, or else 0. */
static uint64_t find_contents(int fd, uint64_t offset)
{
	AUTO_BUFFER struct buffer buffer = { 0 };
	struct cursor header = load(fd, offset, LOCAL_SIZE, &buffer), magic;

	if (!take_signature(&header, LOCAL_SIGNATURE))
		return 0;
	take_bytes(&header, LOCAL_SIZE - SIGNATURE_SIZE - 2 * sizeof(uint16_t));
	offset += LOCAL_SIZE + take_u16(&header); /* the name's size, and then the extras' */
	offset += take_u16(&header);
	if (offset % SMALLEST_PAGE_SIZE)
		return 0;

	magic = load(fd, offset, SELFMAG, &buffer);
	return take_signature(&magic, ELFMAG) ? offset : 0;
}

static void drop_overlaps(struct members *members)
{
	uint64_t end = 0;
	size_t kept = 0;

	sort_array(members->items, members->count, sizeof(struct member), address_order);
	for (size_t i = 0; i < members->count; i++) {
		if (members->items[i].offset < end) {
			free(members->items[i].name);
			continue;
		}
		end = members->items[i].offset + members->items[i].size;
		members->items[kept++] = members->items[i];
	}
	members->count = kept;
}

struct members archive_members(int fd)
{
	AUTO_BUFFER struct buffer buffer = { 0 };
	struct members members = { 0 };
	struct directory directory;
	struct cursor entries;
	struct stat status;
	uint64_t start;

	directory = find_directory(fd, fstat(fd, &status) == 0 ? status.st_size : 0);
	if (!directory.size || directory.size > min(directory.end, MAX_DIRECTORY_SIZE))
		return members;

	start = directory.end - directory.size;
	entries = load(fd, start, directory.size, &buffer);
	while (members.count < MAX_MEMBERS && take_signature(&entries, ENTRY_SIGNATURE)) {
		struct cursor name;
		struct member member = take_entry(&entries, &name);

		if (!member.size || !name.left || name.left > MAX_MEMBER_NAME)
			continue;

		/* The offsets are short by whatever was later put in front of the zip. */
		member.offset = find_contents(fd, member.offset + start - directory.offset);
		if (!member.offset || member.offset > start || member.size > start - member.offset)
			continue;
		member.name = must(strndup((const char *)name.next, name.left));
		*APPEND(members.items, members.count) = member;
	}
	drop_overlaps(&members);
	return members;
}
