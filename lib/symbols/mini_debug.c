/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/mini_debug.h"

#include <lzma.h>

#define IMAGE_LIMIT (128 * MIB)
#define DECODER_LIMIT (128 * MIB)
#define PIECE_SIZE (256 * KIB)

static bool decompress(const Elf_Data *packed, struct buffer *image)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret state = lzma_stream_decoder(&stream, DECODER_LIMIT, 0);

	while (state == LZMA_OK && image->size < IMAGE_LIMIT) {
		stream.next_out = buffer_reserve(image, PIECE_SIZE);
		stream.avail_out = PIECE_SIZE;
		state = lzma_code(&stream, LZMA_FINISH);
		buffer_commit(image, PIECE_SIZE - stream.avail_out);
	}
	lzma_end(&stream);
	return state == LZMA_STREAM_END;
}

struct mini_debug *mini_debug_open(const struct elf_file *file)
{
	CLEANUP(mini_debug_free) struct mini_debug *mini = NEW(struct mini_debug);
	GElf_Shdr header;
	Elf_Data *packed = elf_getdata(elf_file_section(file, ".gnu_debugdata", &header), NULL);

	if (packed && packed->d_buf && decompress(packed, &mini->image))
		mini->elf = elf_memory((char *)mini->image.data, mini->image.size);
	return mini->elf ? TAKE(mini) : NULL;
}

void mini_debug_free(struct mini_debug *mini)
{
	if (!mini)
		return;

	elf_end(mini->elf);
	buffer_clear(&mini->image);
	free(mini);
}
