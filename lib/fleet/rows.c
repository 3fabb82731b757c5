/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/rows.h"

void put_day_head(struct block *block, const struct row_head *head)
{
	block_number(block, head->day);
	block_number(block, head->machine);
}

void put_window_head(struct block *block, const struct row_head *head)
{
	put_day_head(block, head);
	block_number(block, head->time);
	block_number(block, head->upload);
}

void put_process_head(struct block *block, const struct row_head *head)
{
	put_window_head(block, head);
	block_number(block, head->process);
	block_number(block, head->series);
}

void add_frames(struct row_writer *writer, size_t ahead, uint32_t chain, uint64_t binary)
{
	writer->frames.size = 0;
	CHAIN_FOR_EACH(link, writer->process, chain)
		put_file_place(&writer->frames, &writer->file_places[link->place], &binary);
	block_add_bytes(writer->block, ahead, writer->frames.data, writer->frames.size);
}
