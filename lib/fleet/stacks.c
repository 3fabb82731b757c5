/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes and reads the fleet's table of stacks. */
#include "lib/fleet/builder.h"
#include "lib/fleet/rows.h"

static size_t add_stack(struct row_writer *writer, const struct stack *stack)
{
	struct block *block = writer->block;
	size_t ahead = 0;

	add_frames(writer, ahead++, stack->key.frames, 0);
	block_add_number(block, ahead++, stack->key.flags);
	block_add_number(block, ahead++, stack->samples);
	block_add_number(block, ahead++, stack->branches);
	block_add_number(block, ahead++, stack->mispredicted);
	block_add_number(block, ahead++, stack->predicted);
	block_add_number(block, ahead++, stack->cycles);
	return ahead;
}

void fleet_put_stacks(struct row_writer *writer)
{
	const struct dict *stacks = &writer->process->stacks;

	for (uint32_t first = 0; first < stacks->count; first += ITEMS_A_ROW) {
		size_t arrays = 0;

		put_process_head(writer->block, writer->head);
		block_number(writer->block, first / ITEMS_A_ROW);
		for (uint32_t i = first; i < min(first + ITEMS_A_ROW, stacks->count); i++)
			arrays = add_stack(writer, dict_row(stacks, i));
		block_end_arrays(writer->block, arrays);
	}
}

static void take_stack(struct cursor *row, void *context)
{
	struct profile_builder *builder = context;
	struct stack stack = { 0 };

	if (!builder_start_row(builder, row, take_target(builder, row)))
		return;

	stack.key.frames = builder_add_chain(builder, take_frames(row), 0);
	stack.key.flags = take_u32(row);
	stack.samples = take_u64(row);
	stack.branches = take_u64(row);
	stack.mispredicted = take_u64(row);
	stack.predicted = take_u64(row);
	stack.cycles = take_u64(row);
	process_add_stack(builder->process, &stack);
}

int fleet_read_stacks(struct profile_builder *builder)
{
	static const struct window_query query = {
		.columns = "sum(samples), sum(branches), sum(mispredicted), sum(predicted), "
			   "sum(cycles)",
		.table = "stacks",
		.arrays = "frames, flags, samples, branches, mispredicted, predicted, cycles",
	};

	if (!builder->reader->wants_stacks)
		return 0;
	return builder_read_sums(builder, query, "frames, flags", take_stack);
}
