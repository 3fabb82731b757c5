/* SPDX-License-Identifier: BSD-2-Clause */
/* The format is that of tools/perf/Documentation/jitdump-specification.txt in Linux. */
#include "lib/base/bytes.h"
#include "lib/base/dict.h"
#include "lib/symbols/jit_code.h"

#define MAGIC 0x4a695444
#define FLAG_ARCH_TIMESTAMP 1

/* No longer piece is read just to skip it. */
#define SEEK_DISTANCE (8 * KIB)

enum record_kind {
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct record_header {
	uint32_t kind, size;
	uint64_t time;
};

/* A load is followed by its name, and then its code. */
struct load {
	uint32_t pid, tid;
	uint64_t vma, address, size, number;
};

struct move {
	uint32_t pid, tid;
	uint64_t vma, old_address, address, size, number;
};

struct loaded {
	uint64_t key;     /* the number that a move refers to */
	uint64_t name_at; /* a position in the file */
};

struct reader {
	FILE *dump;
	struct jit_search *search;
	uint64_t position;
	uint64_t size;
	uint64_t latest_time; /* a later time is of another clock */
	struct dict loads;
};

static bool take(struct reader *reader, void *into, size_t size)
{
	reader->position += size;
	return fread_unlocked(into, 1, size, reader->dump) == size;
}

/* A seek costs a system call even within the stream's buffer. */
static void go_to(struct reader *reader, uint64_t position)
{
	uint8_t skipped[SEEK_DISTANCE];

	if (position - reader->position <= sizeof(skipped))
		take(reader, skipped, position - reader->position);
	else
		fseeko(reader->dump, (off_t)position, SEEK_SET);
	reader->position = position;
}

/* Cuts a long name short. */
static bool take_name(struct reader *reader, char name[JIT_MAX_NAME_LENGTH + 1], uint64_t end)
{
	size_t length = 0;

	while (length < JIT_MAX_NAME_LENGTH && reader->position < end &&
	       take(reader, &name[length], 1) && name[length])
		length++;
	name[length] = '\0';
	return length;
}

static bool find_function(struct reader *reader, enum record_kind kind, uint64_t end,
			  struct function *function)
{
	const struct loaded *loaded;
	struct load load;
	struct move move;

	if (kind == RECORD_LOAD && take(reader, &load, sizeof(load))) {
		((struct loaded *)dict_put(&reader->loads, &load.number))->name_at =
			reader->position;
		function->address = load.address;
		function->size = load.size;
		return take_name(reader, function->name, end);
	}
	if (kind != RECORD_MOVE || !take(reader, &move, sizeof(move)) || reader->position > end ||
	    !(loaded = dict_get(&reader->loads, &move.number)))
		return false;

	function->address = move.address;
	function->size = move.size;
	go_to(reader, loaded->name_at);
	return take_name(reader, function->name, end);
}

/* Returns false at the end, and for a record that is not all there. */
static bool read_record(struct reader *reader, uint64_t *time)
{
	char name[JIT_MAX_NAME_LENGTH + 1];
	struct function function = { .name = name };
	struct record_header header;
	uint64_t end = reader->position;

	if (!take(reader, &header, sizeof(header)) || header.size < sizeof(header))
		return false;
	end += header.size;
	if (end > reader->size)
		return false;

	*time = header.time <= reader->latest_time ? header.time : 0;
	if (find_function(reader, header.kind, end, &function))
		jit_search_offer(reader->search, &function, *time, end);
	go_to(reader, end);
	return true;
}

void jit_dump_search(FILE *dump, struct jit_search *search)
{
	struct reader reader = { .dump = dump, .search = search, .loads = DICT_OF(struct loaded) };
	struct file_header header;
	uint64_t read_to, time = 0;
	struct stat status;

	if (fstat(fileno(dump), &status) < 0 || !take(&reader, &header, sizeof(header)) ||
	    header.magic != MAGIC || header.size < sizeof(header) || header.size > status.st_size)
		return;

	reader.size = status.st_size;
	reader.latest_time = header.flags & FLAG_ARCH_TIMESTAMP ? 0 : monotonic_now();
	go_to(&reader, header.size);
	do
		read_to = reader.position;
	while (read_record(&reader, &time));

	/* A writer that buffers leaves its file in the middle of a record. */
	search->settled = read_to;
	if (read_to < reader.size)
		search->complete_until = time;
	dict_clear(&reader.loads);
}
