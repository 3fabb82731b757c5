/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * After the file's identity come the blocks. Each has four numbers (where its functions start and
 * end, and its size plain and compressed), and then the bytes for take_file_symbols, compressed.
 */
#include "lib/naming/packed_names.h"

#include <zstd.h>

#define BLOCK_SIZE (16 * KIB)
#define COMPRESSION_LEVEL 1

struct block {
	uint64_t start;
	uint64_t end;
	uint64_t count;
	struct buffer symbols;
};

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx);
DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx);

/* Writes the block and empties it. */
static void put_block(struct buffer *packed, ZSTD_CCtx *packer, struct block *block)
{
	AUTO_BUFFER struct buffer plain = { 0 };
	AUTO_FREE void *bytes = NULL;
	size_t size;

	put_number(&plain, block->count);
	put_bytes(&plain, block->symbols.data, block->symbols.size);
	size = ZSTD_compressBound(plain.size);
	bytes = allocate(size, 1);
	size = ZSTD_compressCCtx(packer, bytes, size, plain.data, plain.size, COMPRESSION_LEVEL);
	must(ZSTD_isError(size) ? NULL : bytes);

	put_number(packed, block->start);
	put_number(packed, block->end);
	put_number(packed, plain.size);
	put_number(packed, size);
	put_bytes(packed, bytes, size);
	buffer_clear(&block->symbols);
	*block = (struct block){ 0 };
}

/* A function stays in one block with those that are nested in it. */
void packed_names_write(struct buffer *packed, struct cursor report)
{
	CLEANUP(ZSTD_freeCCtx) ZSTD_CCtx *packer = must(ZSTD_createCCtx());
	AUTO_FILE_NAMES struct file_names identity = { 0 };
	const uint8_t *first = report.next;
	struct block block = { 0 };
	uint64_t offset = 0;

	take_file_identity(&report, &identity);
	put_bytes(packed, first, report.next - first);

	for (uint64_t count = take_number(&report); count > 0; count--) {
		uint64_t distance = take_number(&report), size = take_number(&report);

		offset += distance;
		if (block.symbols.size >= BLOCK_SIZE && offset >= block.end)
			put_block(packed, packer, &block);
		if (block.count++ == 0)
			block.start = distance = offset;
		block.end = max(block.end, offset + min(size, UINT64_MAX - offset));
		put_number(&block.symbols, distance);
		put_number(&block.symbols, size);
		put_text(&block.symbols, take_text(&report));
	}
	if (block.count)
		put_block(packed, packer, &block);
}

bool packed_names_find(struct cursor packed, const struct offsets *wanted, struct file_names *names)
{
	CLEANUP(ZSTD_freeDCtx) ZSTD_DCtx *unpacker = must(ZSTD_createDCtx());
	size_t next = 0;

	if (!take_file_identity(&packed, names))
		return false;

	while (packed.left) {
		uint64_t start = take_number(&packed), end = take_number(&packed);
		uint64_t size = take_number(&packed);
		struct cursor bytes = take_cursor(&packed, take_number(&packed)), symbols;
		AUTO_FREE void *plain = NULL;

		while (next < wanted->count && wanted->items[next] < start)
			next++;
		if (next == wanted->count || wanted->items[next] >= end)
			continue;

		plain = allocate(size, 1);
		symbols = cursor_over(plain, size);
		if (ZSTD_decompressDCtx(unpacker, plain, size, bytes.next, bytes.left) != size ||
		    !take_file_symbols(&symbols, wanted, &names->contents))
			return false;
	}
	return true;
}
