/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/process.h"
#include "traces.h"

static bool step_is_valid(const void *key)
{
	struct step_key step;

	memcpy(&step, key, sizeof(step));
	return TRAIT_BUCKET(step.traits) < BUCKET_COUNT;
}

static bool register_is_valid(const void *key)
{
	struct register_key wanted;

	memcpy(&wanted, key, sizeof(wanted));
	return wanted.number < REGISTER_COUNT;
}

static bool trace_stop_is_valid(const void *key)
{
	struct trace_stop_key stop;

	memcpy(&stop, key, sizeof(stop));
	return stop.end < TRACE_END_COUNT && stop.at_once <= 1;
}

static void combine_registers(void *sums, const void *values, uint64_t weight)
{
	struct register_summary summary;

	memcpy(&summary, values, sizeof(summary));
	summary.samples *= weight;
	register_summary_add(sums, summary);
}

/* clang-format off */
#define KEY_SIZE(type) sizeof(((type *)0)->key)
#define FIELDS_OF(type) .key_count = KEY_SIZE(type) / sizeof(uint32_t), \
			.value_count = (sizeof(type) - KEY_SIZE(type)) / sizeof(uint64_t)
#define PLACE { TARGET_PLACE, .required = true }
#define OPTIONAL_PLACE { TARGET_PLACE }
#define CHAIN { TARGET_CHAIN }
#define NUMBER { TARGET_NOTHING }

const struct record_layout record_layouts[PROFILE_RECORD_KINDS] = {
	[PROFILE_STACKS] = { FIELDS_OF(struct stack), .key = { CHAIN, NUMBER } },
	[PROFILE_STEPS] = { FIELDS_OF(struct step), .is_valid = step_is_valid,
			    .key = { PLACE, PLACE, OPTIONAL_PLACE, CHAIN, CHAIN, NUMBER } },

	/* Even in a sample of user code, some registers can hold a kernel address. */
	[PROFILE_REGISTERS] = { FIELDS_OF(struct register_values), .key = { PLACE, NUMBER },
				.is_valid = register_is_valid, .combine = combine_registers,
				.privileged = true },
	[PROFILE_FUNCTION_TOTALS] = { FIELDS_OF(struct function_total), .key = { PLACE, NUMBER } },
	[PROFILE_TRACE_STOPS] = { FIELDS_OF(struct trace_stop), .is_valid = trace_stop_is_valid,
				  .key = { PLACE, PLACE, NUMBER, NUMBER } },
};
/* clang-format on */

static inline void add_values(const struct record_layout *layout, void *row, const void *record,
			      uint64_t weight)
{
	uint64_t *sums = (uint64_t *)row + layout->key_count / 2;
	const uint64_t *values = (const uint64_t *)record + layout->key_count / 2;

	if (layout->combine)
		layout->combine(sums, values, weight);
	else
		for (size_t i = 0; i < layout->value_count; i++)
			sums[i] += values[i] * weight;
}

void process_add_records(struct process *process, enum profile_records kind, const void *batch,
			 size_t count, uint64_t weight)
{
	struct dict *records = &process->records[kind];
	uint32_t numbers[DICT_BATCH];

	dict_add_batch(records, batch, records->row_size, count, numbers);
	for (size_t i = 0; i < count; i++)
		add_values(&record_layouts[kind], dict_row(records, numbers[i]),
			   (const char *)batch + i * records->row_size, weight);
}

void process_add_stack(struct process *process, const struct stack *stack)
{
	process_add_records(process, PROFILE_STACKS, stack, 1, 1);
}

void process_add_step(struct process *process, const struct step *step)
{
	process_add_records(process, PROFILE_STEPS, step, 1, 1);
}

void process_add_register(struct process *process, const struct register_values *values)
{
	process_add_records(process, PROFILE_REGISTERS, values, 1, 1);
}
