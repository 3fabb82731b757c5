/* SPDX-License-Identifier: BSD-2-Clause */
/* The PMU's registers at the instructions that were sampled most. */
#include <inttypes.h>

#include "lib/export/names.h"
#include "lib/report/views.h"

struct instruction {
	struct instruction_key {
		const struct process *process;
		uint64_t place;
	} key;
	uint64_t samples;
};

static int instruction_order(const void *left, const void *right)
{
	const struct instruction *a = left, *b = right;

	return compare_numbers(b->samples, a->samples)
		       ?: compare_numbers(a->key.place, b->key.place);
}

static struct dict find_instructions(const struct profile *profile)
{
	struct dict instructions = DICT_OF(struct instruction);

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct register_values, values, &process->registers) {
			struct instruction *instruction =
				dict_put(&instructions,
					 &(struct instruction_key){ process, values->key.place });

			instruction->samples = most(instruction->samples, values->summary.samples);
		}
	}
	dict_sort(&instructions, instruction_order);
	return instructions;
}

/* Registers that were always 0 are left out. */
static char *describe_values(const struct instruction *instruction)
{
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (uint32_t number = 0; number < REGISTER_COUNT; number++) {
		struct register_key key = { instruction->key.place, number };
		const struct register_values *values =
			dict_get(&instruction->key.process->registers, &key);

		if (!values || !values->summary.max)
			continue;
		fprintf(out, "%s%s=0x%" PRIx64, ftell(out) ? " " : "", register_names[number],
			(uint64_t)values->summary.min);
		if (values->summary.max != values->summary.min)
			fprintf(out, "..0x%" PRIx64, (uint64_t)values->summary.max);
	}
	fclose(out);
	return must(text);
}

void print_registers(const struct report *report)
{
	const struct column columns[] = {
		{ .title = "Samples" },
		{ .title = "Instruction", .left = true },
		{ .title = "Registers that were not always 0", .left = true },
	};
	AUTO_DICT struct dict instructions = find_instructions(report->profile);
	struct columns table = { .columns = columns, .count = LENGTH(columns) };
	uint32_t shown;

	if (!instructions.count) {
		print_absence(report, "PMU registers, which only POWER gives");
		return;
	}

	shown = print_heading(report, "PMU registers", instructions.count);
	for (uint32_t i = 0; i < shown; i++) {
		const struct instruction *instruction = dict_row(&instructions, i);
		struct location location = profile_locate(report->profile, instruction->key.process,
							  instruction->key.place);

		columns_add_count(&table, instruction->samples);
		columns_take(&table, name_place(&location));
		columns_take(&table, describe_values(instruction));
	}
	columns_print(&table, report->out);
}
