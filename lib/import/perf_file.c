/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/perf_file.h"

#include <dirent.h>

#include "lib/base/files.h"
#include "lib/base/parse.h"
#include "lib/base/progress.h"
#include "lib/import/spool.h"

#define PIPE_HEADER_SIZE 16
#define FEATURELESS_HEADER_SIZE 72
#define FILE_HEADER_SIZE 104
#define FEATURE_WORDS 4
#define FEATURE_DIRECTORY_FORMAT 24
#define SECTION_LIMIT (64 * MIB)
#define IDENTITY_SIZE (64 * KIB)

/* The file names in a directory of `perf record --threads`: the header's, and the samples'. */
#define HEADER_NAME "data"
#define PART_PREFIX "data."

struct section {
	uint64_t offset;
	uint64_t size;
};

static struct section take_section(struct cursor *in)
{
	struct section section = { .offset = take_u64(in) };

	section.size = take_u64(in);
	return section;
}

/* Returns a cursor over as much of the section as the file has, with `overrun` set if cut short. */
static struct cursor load(const struct stream *stream, struct section section, struct buffer *into)
{
	size_t wanted = min(section.size, min(stream->end, SECTION_LIMIT));
	ssize_t size =
		pread(stream->fd, buffer_reserve(into, wanted), wanted, (off_t)section.offset);

	return (struct cursor){ into->data, size > 0 ? size : 0, (uint64_t)size != section.size,
				stream->swapped };
}

/* Adds a stream of records to the file. It takes over the descriptor. */
static int add_stream(struct perf_file *file, int fd)
{
	struct stream *stream = APPEND(file->streams, file->stream_count);
	struct stat status;

	*stream = (struct stream){ .fd = fd, .swapped = file->recording.swapped };
	if (fstat(fd, &status) < 0)
		return fail_errno("cannot read it");

	if (S_ISREG(status.st_mode)) {
		file->written_at = nanoseconds_of(status.st_mtim);
	} else {
		stream->fd = spool_pipe(fd);
		close(fd);
		if (stream->fd < 0)
			return stream->fd;
		file->written_at = wall_now();
	}

	/* Only the first stream begins with a magic number. */
	if (file->stream_count == 1 && is_gzip_file(stream->fd)) {
		AUTO_CLOSE int packed = stream->fd;

		stream->fd = spool_gzip(packed, &file->cut_short);
		if (stream->fd < 0)
			return stream->fd;
	}
	stream->end = lseek(stream->fd, 0, SEEK_END);
	return 0;
}

static int read_events(struct perf_file *file, struct section section, uint64_t entry_size)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct cursor entries = load(file->streams, section, &bytes);

	if (entries.overrun || entry_size <= sizeof(struct section))
		return fail(-EBADMSG, "its list of events is damaged or cut short");

	while (entries.left >= entry_size) {
		struct cursor attributes =
			take_cursor(&entries, entry_size - sizeof(struct section));
		AUTO_BUFFER struct buffer id_bytes = { 0 };
		struct cursor ids = load(file->streams, take_section(&entries), &id_bytes);
		int r = ids.overrun ? fail(-EBADMSG, "its list of events is damaged or cut short")
				    : recording_add_event(&file->recording, attributes, ids);

		if (r < 0)
			return r;
	}
	return 0;
}

/* Returns the offset at which the last feature ends. */
static uint64_t read_features(struct perf_file *file, struct cursor present, uint64_t table_at)
{
	AUTO_BUFFER struct buffer table_bytes = { 0 };
	struct section all = { table_at, sizeof(struct section) * FEATURE_WORDS * 64 };
	struct cursor table = load(file->streams, all, &table_bytes);
	uint64_t end = table_at;

	table.overrun = false;
	for (uint64_t first = 0; first < FEATURE_WORDS * 64UL; first += 64) {
		for (uint64_t bits = take_u64(&present); bits; bits &= bits - 1) {
			struct section section = take_section(&table);
			AUTO_BUFFER struct buffer bytes = { 0 };

			end = max(end, section.offset + section.size);
			file->cut_short |=
				table.overrun || section.offset + section.size > file->streams->end;
			if (!table.overrun && first == 0)
				recording_add_feature(&file->recording, __builtin_ctzll(bits),
						      load(file->streams, section, &bytes));
		}
	}
	return end;
}

static bool recording_starts_at(const struct stream *stream, uint64_t offset)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct cursor magic = load(stream, (struct section){ offset, MAGIC_SIZE }, &bytes);
	bool swapped;

	return check_magic(magic.next, magic.left, &swapped) == 0;
}

static int read_file_header(struct perf_file *file, struct cursor header, bool has_features)
{
	uint64_t entry_size = take_u64(&header);
	struct section events = take_section(&header), data = take_section(&header);
	struct stream *stream = file->streams;
	struct cursor features;
	uint64_t end;
	int r;

	take_section(&header);
	r = header.overrun ? fail(-EBADMSG, "it ends within its header")
			   : read_events(file, events, entry_size);
	if (r < 0)
		return r;

	features = header;
	file->has_parts = has_features && take_u64(&features) >> FEATURE_DIRECTORY_FORMAT & 1;

	/* perf writes the data's size and the features last, so a killed perf leaves neither. */
	stream->start = min(data.offset, stream->end);
	if (!data.size || data.size > stream->end - stream->start) {
		file->cut_short = true;
		return 0;
	}

	end = data.offset + data.size;
	if (has_features)
		end = read_features(file, header, end);
	if (recording_starts_at(stream, end))
		return fail(-EBADMSG, "it is several recordings joined together; import each one, "
				      "and merge the profiles");
	stream->end = data.offset + data.size;
	return 0;
}

static void find_identity(struct perf_file *file)
{
	uint64_t size = file->streams->end;
	const uint64_t pieces[] = { 0, size / 2, size - min(size, IDENTITY_SIZE) };

	digest_bytes(&file->identity, &size, sizeof(size));
	for (size_t i = 0; i < LENGTH(pieces); i++) {
		AUTO_BUFFER struct buffer bytes = { 0 };
		struct cursor piece =
			load(file->streams, (struct section){ pieces[i], IDENTITY_SIZE }, &bytes);

		digest_bytes(&file->identity, piece.next, piece.left);
	}
}

/* Takes over the descriptor, which becomes the first stream. */
static int read_header(struct perf_file *file, int fd)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct cursor header;
	uint64_t size;
	int r;

	r = add_stream(file, fd);
	if (r < 0)
		return r;
	header = load(file->streams, (struct section){ 0, FILE_HEADER_SIZE }, &bytes);
	r = check_magic(header.next, header.left, &file->recording.swapped);
	if (r < 0)
		return r;

	file->streams->swapped = header.swapped = file->recording.swapped;
	header.overrun = false;
	find_identity(file);
	take_bytes(&header, MAGIC_SIZE);
	size = take_u64(&header);
	if (size >= FEATURELESS_HEADER_SIZE)
		return read_file_header(file, header, size >= FILE_HEADER_SIZE);
	if (size != PIPE_HEADER_SIZE)
		return fail(-EBADMSG, "its header is damaged or cut short");

	file->streams->start = size;
	return 0;
}

/* Call this in the order of the parts' numbers. An empty part is counted, but gets no stream. */
static int add_part(struct perf_file *file, int directory, const char *name)
{
	const char *digits = startswith(name, PART_PREFIX);
	struct stat status;
	uint64_t number;
	int fd;

	if (!digits || parse_number(digits, 0, INT32_MAX, &number) < 0)
		return 0;

	file->parts_found++;
	file->recording.part_count = max(file->recording.part_count, number + 1);
	if (number == file->first_missing_part)
		file->first_missing_part++;

	if (fstatat(directory, name, &status, 0) < 0)
		return fail_errno("%s", name);
	if (!S_ISREG(status.st_mode))
		return fail(-EBADMSG, "%s is not a regular file", name);
	if (status.st_size == 0)
		return 0;

	fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno("%s", name);
	return add_stream(file, fd);
}

static int add_parts(struct perf_file *file, int directory)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(directory, ".", &entries, NULL, versionsort);
	int r = 0;

	if (count < 0)
		return fail_errno("cannot list its directory");

	for (int i = 0; i < count; i++) {
		if (r >= 0)
			r = add_part(file, directory, entries[i]->d_name);
		free(entries[i]);
	}
	return r;
}

static int read_directory(struct perf_file *file, int directory)
{
	int fd = openat(directory, HEADER_NAME, O_RDONLY | O_CLOEXEC);
	int r;

	if (fd < 0 && errno == ENOENT)
		return fail(-EISDIR, "it is a directory, and not one that perf recorded into");
	if (fd < 0)
		return fail_errno(HEADER_NAME);

	r = read_header(file, fd);
	if (r < 0)
		return r;
	return add_parts(file, directory);
}

/* Takes over the descriptor. The header's file of a directory stands for the whole directory. */
static int read_file(struct perf_file *file, int fd, const char *path)
{
	AUTO_FREE char *real_path = NULL;
	AUTO_CLOSE int directory = -1;
	int r;

	r = read_header(file, fd);
	if (r < 0 || !file->has_parts)
		return r;

	real_path = realpath(path, NULL);
	if (!real_path || !streq(base_name(real_path), HEADER_NAME))
		return 0;

	real_path[strlen(real_path) - strlen(HEADER_NAME)] = '\0';
	directory = open(real_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return fail_errno("cannot list its directory");
	return add_parts(file, directory);
}

int perf_file_open(const char *path, struct perf_file **result)
{
	CLEANUP(perf_file_free) struct perf_file *file = NEW(struct perf_file);
	AUTO_CLOSE int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	int r;

	file->recording = RECORDING_EMPTY;
	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	if (isatty(fd))
		return fail(-EINVAL, "it is a terminal; pipe a recording in");

	if (S_ISDIR(status.st_mode))
		r = read_directory(file, fd);
	else
		r = read_file(file, take_fd(&fd), path);
	if (r < 0)
		return r;
	if (file->has_parts && !file->parts_found)
		return fail(-EBADMSG,
			    "perf wrote its samples to data.0, data.1 and so on, which are "
			    "missing; give the whole directory of perf record --threads");

	*result = TAKE(file);
	return 0;
}

void perf_file_free(struct perf_file *file)
{
	if (!file)
		return;

	for (size_t i = 0; i < file->stream_count; i++)
		close_descriptor(&file->streams[i].fd);
	recording_clear(&file->recording);
	free(file->streams);
	free(file);
}

int perf_file_walk(struct perf_file *file, const char *stage, record_visitor *visit, void *context)
{
	uint64_t size = 0;

	for (size_t i = 0; i < file->stream_count; i++)
		size += file->streams[i].end - file->streams[i].start;
	if (stage)
		progress_stage(size, "%s", stage);

	for (size_t i = 0; i < file->stream_count; i++) {
		int r = stream_walk(&file->streams[i], stage != NULL, visit, context);

		if (r < 0)
			return r;
		if (r > 0 && stage)
			file->cut_short = true;
	}
	return 0;
}
