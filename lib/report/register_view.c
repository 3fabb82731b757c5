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

static struct findings find_instructions(struct report *report)
{
	const struct profile *profile = report->code_index->profile;
	struct dict instructions = DICT_OF(struct sampled);

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct register_values, values, &process->registers) {
			struct sampled *instruction = dict_put(
				&instructions, &(struct sampled_key){ process, values->key.place });

			instruction->samples = max(instruction->samples, values->summary.samples);
		}
	}
	dict_sort(&instructions, instruction_order);
	return (struct findings){ instructions };
}

static void describe_instruction(const struct report *report, const void *item, uint64_t total,
				 struct row *row)
{
	const struct sampled *instruction = item;
	const struct sampled_key *key = &instruction->key;
	struct location location =
		profile_locate(report->code_index->profile, key->process, key->place);

	(void)total;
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
