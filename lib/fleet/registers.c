/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes and reads the fleet's table of PMU registers. */
#include "lib/fleet/builder.h"
#include "lib/fleet/rows.h"

/* A file that is mapped twice gives two places one file_place, so `piece` keeps the rows apart. */
void fleet_put_registers(struct row_writer *writer)
{
	const struct dict *registers = &writer->process->registers;
	struct block *block = writer->block;

	FOR_EACH(const struct register_values, values, registers) {
		writer->frames.size = 0;
		put_file_place(&writer->frames, &writer->file_places[values->key.place],
			       &(uint64_t){ 0 });
		put_process_head(block, writer->head);
		block_number(block, dict_number(registers, values));
		block_bytes(block, writer->frames.data, writer->frames.size);
		block_number(block, values->key.number);
		block_number(block, values->summary.samples);
		block_number(block, values->summary.min);
		block_number(block, values->summary.max);
		block_number(block, values->summary.ever_set);
		block_number(block, values->summary.always_set);
	}
}

static void take_register(struct cursor *row, void *context)
{
	struct profile_builder *builder = context;
	struct register_values values = { 0 };
	struct cursor place;

	if (!builder_start_row(builder, row, take_target(builder, row)))
		return;

	place = take_frames(row);
	values.key.place = builder_add_place(builder, take_file_place(&place, &(uint64_t){ 0 }));
	values.key.number = take_u32(row);
	values.summary.samples = take_u64(row);
	values.summary.min = take_u64(row);
	values.summary.max = take_u64(row);
	values.summary.ever_set = take_u64(row);
	values.summary.always_set = take_u64(row);
	if (builder_expect(builder, !place.overrun && values.key.number < REGISTER_COUNT))
		process_add_register(builder->process, &values);
}

int fleet_read_registers(struct profile_builder *builder)
{
	static const struct window_query query = {
		.columns = "sum(samples), min(lowest), max(highest), groupBitOr(ever_set), "
			   "groupBitAnd(always_set)",
		.table = "registers",
	};

	if (builder->reader->focus)
		return 0;
	return builder_read_sums(builder, query, "place, register", take_register);
}
