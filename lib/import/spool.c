/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/spool.h"

#include <zlib.h>

#include "lib/base/files.h"

#define COPY_SIZE (256 * KIB)
#define GZIP_MAGIC "\x1f\x8b"

DEFINE_CLEANUP(gzFile, gzclose);

static const struct {
	const char *magic;
	const char *complaint;
} others[] = {
	{ "PERFFILE", "it is from a perf older than 3.4, which had no branch records" },
	{ "SQLite f", "it is not a perf.data file; if it is a profile, it needs no import" },
	{ "\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it in through zstd -dc" },
	{ "\xfd\x37zXZ", "it is compressed with xz; pipe it in through xz -dc" },
	{ "BZh", "it is compressed with bzip2; pipe it in through bzip2 -dc" },
	{ "\x04\x22\x4d\x18", "it is compressed with lz4; pipe it in through lz4 -dc" },
	{ "PK\3\4", "it is a zip file; unpack the recording from it" },
};

static bool begins_with(const uint8_t *bytes, size_t size, const char *magic)
{
	return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

int check_magic(const uint8_t *bytes, size_t size, bool *swapped)
{
	if (size == 0)
		return fail(-EBADMSG, "it is empty");
	for (size_t i = 0; i < LENGTH(others); i++)
		if (begins_with(bytes, size, others[i].magic))
			return fail(-EBADMSG, "%s", others[i].complaint);

	*swapped = begins_with(bytes, size, "2ELIFREP");
	if (!*swapped && !begins_with(bytes, size, "PERFILE2"))
		return fail(-EBADMSG, "it is not a perf.data file");
	return 0;
}

static int fail_to_keep(int error)
{
	return fail(error, "cannot keep a copy of it in %s (see TMPDIR): %s", temporary_directory(),
		    strerror(-error));
}

static int open_copy(void)
{
	AUTO_FREE char *name = xasprintf("%s/brprof.XXXXXX", temporary_directory());
	AUTO_CLOSE int copy = mkostemp(name, O_CLOEXEC);

	return copy < 0 || unlink(name) < 0 ? fail_to_keep(negative_errno()) : take_fd(&copy);
}

/* Handles the first Ctrl-C, which is for the perf that writes the pipe and must finish. */
static void let_writer_finish(int number)
{
	(void)number;
}

/* Input that is no recording is refused at its first bytes. */
int spool_pipe(int input)
{
	AUTO_FREE uint8_t *chunk = allocate(COPY_SIZE, 1);
	AUTO_FCLOSE FILE *in = must(fdopen(dup(input), "r"));
	AUTO_CLOSE int copy = -1;
	size_t size = fread(chunk, 1, MAGIC_SIZE, in);
	struct sigaction once = { .sa_handler = let_writer_finish,
				  .sa_flags = SA_RESTART | SA_RESETHAND };
	struct sigaction before;
	bool swapped;
	int r;

	r = begins_with(chunk, size, GZIP_MAGIC) ? 0 : check_magic(chunk, size, &swapped);
	if (r < 0)
		return r;
	copy = open_copy();
	if (copy < 0)
		return copy;

	sigaction(SIGINT, &once, &before);
	for (; size > 0 && r >= 0; size = fread(chunk, 1, COPY_SIZE, in))
		r = write_all(copy, chunk, size);
	sigaction(SIGINT, &before, NULL);

	if (r < 0)
		return fail_to_keep(r);
	return ferror(in) ? fail_errno("cannot read it") : take_fd(&copy);
}

bool is_gzip_file(int fd)
{
	uint8_t bytes[sizeof(GZIP_MAGIC)] = { 0 };

	return pread(fd, bytes, sizeof(bytes), 0) > 0 &&
	       begins_with(bytes, sizeof(bytes), GZIP_MAGIC);
}

/* What precedes a cut is sound. Damage shows only in the final checksum, so it spoils everything.
 */
int spool_gzip(int input, bool *cut_short)
{
	CLEANUP(gzclose)
	gzFile in = lseek(input, 0, SEEK_SET) < 0 ? NULL : gzdopen(dup(input), "r");
	AUTO_FREE uint8_t *chunk = allocate(COPY_SIZE, 1);
	AUTO_CLOSE int copy = in ? open_copy() : fail_errno("cannot read it");
	int size, state, r;
	bool swapped;

	if (copy < 0)
		return copy;

	size = gzread(in, chunk, MAGIC_SIZE);
	r = size > 0 ? check_magic(chunk, size, &swapped) : 0;
	if (r < 0)
		return fail(r, "once unpacked with gzip, %s", error_text(r));

	for (; size > 0; size = gzread(in, chunk, COPY_SIZE)) {
		r = write_all(copy, chunk, size);
		if (r < 0)
			return fail_to_keep(r);
	}

	gzerror(in, &state);
	if (state == Z_ERRNO)
		return fail_errno("cannot read it");
	if (state != Z_OK && state != Z_BUF_ERROR)
		return fail(-EBADMSG, "its gzip compression is damaged");
	*cut_short |= state == Z_BUF_ERROR;
	return take_fd(&copy);
}
