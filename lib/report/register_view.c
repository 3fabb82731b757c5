/* SPDX-License-Identifier: BSD-2-Clause */
/* The PMU's registers at the instructions that were sampled most. */
#include "lib/report/views.h"

struct sampled {
	struct sampled_key {
		const struct process *process;
		uint64_t place;
	} key;
	uint64_t samples;
};

static int instruction_order(const void *left, const void *right)
{
	const struct sampled *a = left, *b = right;

	return compare_numbers(b->samples, a->samples)
		       ?: compare_numbers(a->key.place, b->key.place);
}

static void find_instructions(struct view_table *table)
{
	table->items = DICT_OF(struct sampled);
	FOR_EACH(const struct process, process, &table->code_index->profile->processes) {
		FOR_EACH(const struct register_values, values, &process->registers) {
			struct sampled *instruction = dict_put(
				&table->items, &(struct sampled_key){ process, values->key.place });

			instruction->samples = max(instruction->samples, values->summary.samples);
		}
	}
	dict_sort(&table->items, instruction_order);
}

static void describe_instruction(const struct view_table *table, const void *item, struct row *row)
{
	const struct sampled *instruction = item;
	const struct sampled_key *key = &instruction->key;
	struct location location =
		profile_locate(table->code_index->profile, key->process, key->place);

	row->cells[FIELD_SAMPLES] = cell_of_count(instruction->samples);
	row_set_locations(row, FIELD_AT, &location, NULL);
	row->cells[FIELD_REGISTERS] =
		(struct cell){ .filled = true, .process = key->process, .number = key->place };
}

const struct view_spec registers_view = {
	.title = "PMU registers",
	.absent = "PMU registers, which only POWER gives",
	.columns = { { FIELD_SAMPLES },
		     { FIELD_AT, 0, "Instruction" },
		     { FIELD_LINE, 1 },
		     { FIELD_REGISTERS } },
	.find = find_instructions,
	.describe = describe_instruction,
};
