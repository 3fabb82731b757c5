/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/import/perf_file.h"

#include <zstd.h>

#include "lib/base/progress.h"

#define CHUNK_SIZE (128 * KIB)
#define BROKEN 1

enum framing_record {
	FRAMING_TRACING_DATA = 66,
	FRAMING_AUXTRACE = 71,
	FRAMING_COMPRESSED = 81,
	FRAMING_COMPRESSED2 = 83,
	PERF_LAST_RECORD = 255,
	SIMPLEPERF_FIRST_RECORD = 32768,
	SIMPLEPERF_LAST_RECORD = 32768 + 255,
};

/* Bytes that are not yet a whole record. */
struct layer {
	struct buffer pending;
	uint64_t skip; /* bytes still to come that belong to no record */
};

struct walk {
	struct stream *stream;
	bool shows_progress;
	record_visitor *visit;
	void *context;
	ZSTD_DStream *zstd;
	struct layer file, unpacked;
};

static int split(struct walk *walk, struct layer *layer);

/* All of a file's compressed records are one zstd stream, and a record may straddle two. */
/* NOLINTNEXTLINE(misc-no-recursion): one level, as unpacked records are never unpacked again */
static int unpack(struct walk *walk, uint32_t type, struct cursor body)
{
	struct buffer *pending = &walk->unpacked.pending;
	ZSTD_outBuffer out = { 0 };
	ZSTD_inBuffer in;
	int r = 0;

	if (type == FRAMING_COMPRESSED2)
		body = take_cursor(&body, take_u64(&body));
	if (body.overrun)
		return BROKEN;

	walk->zstd = walk->zstd ?: must(ZSTD_createDStream());
	for (in = (ZSTD_inBuffer){ body.next, body.left, 0 };
	     r == 0 && (in.pos < in.size || (out.size && out.pos == out.size));) {
		out = (ZSTD_outBuffer){ buffer_reserve(pending, CHUNK_SIZE), CHUNK_SIZE, 0 };
		if (ZSTD_isError(ZSTD_decompressStream(walk->zstd, &out, &in)))
			return BROKEN;
		buffer_commit(pending, out.pos);
		r = split(walk, &walk->unpacked);
	}
	return r;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int take_record(struct walk *walk, struct layer *layer,
		       const struct perf_event_header *header, struct cursor body)
{
	switch (header->type) {
	case FRAMING_COMPRESSED:
	case FRAMING_COMPRESSED2:
		return layer == &walk->file ? unpack(walk, header->type, body) : BROKEN;
	case FRAMING_AUXTRACE:
		layer->skip = take_u64(&body);
		return walk->visit(header, body, walk->context);
	case FRAMING_TRACING_DATA:
		layer->skip = (take_u32(&body) + 7ULL) & ~7ULL;
		return 0;
	default:
		return walk->visit(header, body, walk->context);
	}
}

static struct perf_event_header take_header(struct cursor *in)
{
	struct perf_event_header header = { .type = take_u32(in) };

	header.misc = take_u16(in);
	header.size = take_u16(in);
	return header;
}

/* Visits the whole records at the front of the layer, and leaves the rest there. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int split(struct walk *walk, struct layer *layer)
{
	struct cursor rest = cursor_over(layer->pending.data, layer->pending.size);
	int r = 0;

	rest.swapped = walk->stream->swapped;
	while (r == 0) {
		size_t skipped = min(layer->skip, rest.left);
		struct perf_event_header header;
		struct cursor in, body;

		take_bytes(&rest, skipped);
		layer->skip -= skipped;
		in = rest;
		header = take_header(&in);
		if (in.overrun)
			break;

		/* simpleperf's own records keep the upper half of their size in `misc`. */
		if (header.type >= SIMPLEPERF_FIRST_RECORD &&
		    header.type <= SIMPLEPERF_LAST_RECORD) {
			layer->skip =
				max((uint32_t)header.misc << 16 | header.size, sizeof(header));
			continue;
		}
		if (!header.type || header.type > PERF_LAST_RECORD || header.size < sizeof(header))
			return BROKEN;

		body = take_cursor(&in, header.size - sizeof(header));
		if (in.overrun)
			break;
		rest = in;
		r = take_record(walk, layer, &header, body);
	}

	buffer_consume(&layer->pending, layer->pending.size - rest.left);
	return r;
}

static int walk_file(struct walk *walk)
{
	struct stream *stream = walk->stream;
	struct layer *file = &walk->file;

	for (uint64_t at = stream->start; at < stream->end;) {
		ssize_t size = pread(stream->fd, buffer_reserve(&file->pending, CHUNK_SIZE),
				     min(CHUNK_SIZE, stream->end - at), (off_t)at);
		int r;

		if (size <= 0)
			return size < 0 ? fail_errno("cannot read it") : BROKEN;
		buffer_commit(&file->pending, size);
		if (walk->shows_progress)
			progress_advance(size);
		at += size;

		r = split(walk, file);
		if (r != 0)
			return r;
		if (walk->shows_progress && !stream->middle && !walk->zstd && !file->skip &&
		    at - stream->start >= stream->end - at)
			stream->middle = at - file->pending.size;
	}
	return file->pending.size || file->skip || walk->unpacked.pending.size ? BROKEN : 0;
}

int stream_walk(struct stream *stream, bool shows_progress, record_visitor *visit, void *context)
{
	struct walk walk = { .stream = stream,
			     .shows_progress = shows_progress,
			     .visit = visit,
			     .context = context };
	int r = walk_file(&walk);

	ZSTD_freeDStream(walk.zstd);
	buffer_clear(&walk.file.pending);
	buffer_clear(&walk.unpacked.pending);
	return r;
}
