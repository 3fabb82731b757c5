/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes and reads the fleet's table of stacks. */
#include "lib/fleet/builder.h"
#include "lib/fleet/migration.h"
#include "lib/fleet/rows.h"

/* Rows that were uploaded without weights are summed apart, by the key's last part. */
#define KEY "frames, flags, "
#define SUMS "sum(sample_count), sum(branches), sum(mispredicted), sum(predicted), sum(cycles), "
#define ARRAYS "frames, flags, samples AS sample_count, branches, mispredicted, predicted, cycles"

static size_t add_stack(struct row_writer *writer, const struct stack *stack)
{
	struct block *block = writer->block;
	size_t ahead = 0;

	add_frames(writer, ahead++, stack->key.frames, 0);
	block_add_number(block, ahead++, stack->key.flags & ~STACK_WEIGHED);
	block_add_number(block, ahead++, stack->samples);
	block_add_number(block, ahead++, stack->branches);
	block_add_number(block, ahead++, stack->mispredicted);
	block_add_number(block, ahead++, stack->predicted);
	block_add_number(block, ahead++, stack_cycles(stack));
	if (stack->key.flags & STACK_WEIGHED)
		block_add_number(block, ahead, stack_weight(stack));
	return ahead + 1;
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
	uint64_t weight;
	bool is_weighed;

	if (!builder_start_row(builder, row, take_target(builder, row)))
		return;

	stack.key.frames = builder_add_chain(builder, take_frames(row), 0);
	stack.key.flags = take_u32(row);
	is_weighed = take_u32(row);
	stack.samples = take_u64(row);
	stack.branches = take_u64(row);
	stack.mispredicted = take_u64(row);
	stack.predicted = take_u64(row);
	stack.cost = take_u64(row);
	weight = take_u64(row);
	if (is_weighed) {
		stack.key.flags |= STACK_WEIGHED;
		stack.cost = weight;
	}
	process_add_stack(builder->process, &stack);
}

int fleet_read_stacks(struct profile_builder *builder)
{
	static const struct window_query plain = { SUMS "toUInt64(0)", "stacks", ARRAYS };
	static const struct window_query weighed = {
		SUMS "sum(weight)", "stacks", ARRAYS ", " PADDED("weights", "samples") " AS weight"
	};
	int r;

	if (!builder->reader->wants_stacks)
		return 0;
	r = fleet_has_column(builder->reader->chosen.server, TABLE_STACKS, "weights");
	if (r < 0)
		return r;
	if (!r)
		return builder_read_sums(builder, plain, KEY "toUInt32(0)", take_stack);
	return builder_read_sums(builder, weighed, KEY "toUInt32(notEmpty(weights))", take_stack);
}
