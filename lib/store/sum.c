/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries out a read plan: decodes its rows one at a time, and adds each to its sum. */
#include <math.h>

#include "lib/profile/merge.h"
#include "lib/profile/program.h"
#include "lib/profile/threads.h"
#include "lib/profile/transfer.h"
#include "lib/store/read_plan.h"

/* A process that outgrows this is written in several rows. An item takes about 50 bytes. */
#define MAX_ITEMS_A_ROW 3000000

/* Below this many samples, whole stacks cost less than finding the frequent ones. */
#define FEW_SAMPLES 50000

#define SCALE_SEARCH_STEPS 30

struct program_samples {
	struct program_key {
		uint32_t group, program;
	} key;
	uint64_t samples;
};

struct summer {
	struct read_plan *plan;
	struct counts_reader *reader;
	struct frequent_stacks *frequent;
	struct dict programs;
	struct trace_draw draw;
	double trace_limit; /* for each program of a group */
	double trace_scale; /* see find_trace_scale; infinite if only that limit holds */
	size_t next_row;
	bool consume; /* each row is deleted once it has been read */
};

static void summer_clear(struct summer *summer)
{
	counts_reader_free(summer->reader);
	frequent_stacks_free(summer->frequent);
	dict_clear(&summer->programs);
}

#define AUTO_SUMMER __attribute__((cleanup(summer_clear)))

static const struct profile *profile_of(const struct summer *summer, const struct planned_row *row)
{
	return summer->plan->windows[row->window].pending ?: counts_reader_profile(summer->reader);
}

/* Gives a row's counts. Those of a stored row are decoded into `scratch`. */
static const struct process *load_row(struct summer *summer, const struct planned_row *row,
				      unsigned int kinds, struct process *scratch)
{
	if (row->pending)
		return row->pending;
	counts_reader_read(summer->reader, row->id, kinds, scratch);
	return scratch;
}

static void find_frequent_stacks(struct summer *summer)
{
	const struct read_plan *plan = summer->plan;

	summer->frequent = frequent_stacks_new();
	for (const struct planned_row *row = plan->rows; row < plan->rows + plan->row_count;
	     row++) {
		AUTO_PROCESS struct process scratch = process_new();
		const struct process *counts =
			load_row(summer, row, 1U << PROFILE_STACKS, &scratch);
		AUTO_STACK_FUNCTIONS struct stack_functions functions =
			stack_functions_of(profile_of(summer, row), counts, plan->filter->viewer);

		frequent_stacks_count(
			summer->frequent, &functions,
			sampling_config_weight(&plan->groups[row->group].sum.sampling_config));
	}
	frequent_stacks_choose(summer->frequent);
}

static uint64_t *program_samples(struct summer *summer, const struct planned_row *row)
{
	struct program_samples *program =
		dict_put(&summer->programs, &(struct program_key){ row->group, row->program });

	return &program->samples;
}

/* How many traces a program may give. It has at most one for each sample. */
static double program_quota(const struct summer *summer, uint64_t samples, double scale)
{
	return fmin(fmin(summer->trace_limit, (double)samples), scale * sqrt((double)samples));
}

static double sum_quotas(const struct summer *summer, double scale)
{
	double sum = 0;

	FOR_EACH(const struct program_samples, program, &summer->programs)
		if (summer->plan->groups[program->key.group].sum.sampling_config.looks_ahead)
			sum += program_quota(summer, program->samples, scale);
	return sum;
}

/*
 * Programs share TRACES_IN_ANSWER by the square roots of their samples. So the busiest get the
 * most, but neither they nor long stretches without traces leave a small program too few for an
 * estimate. Gives the largest factor on those roots that keeps the bound.
 */
static double find_trace_scale(const struct summer *summer)
{
	double low = 0, high = sqrt(summer->trace_limit);

	for (int i = 0; i < SCALE_SEARCH_STEPS; i++) {
		double middle = (low + high) / 2;

		*(sum_quotas(summer, middle) <= TRACES_IN_ANSWER ? &low : &high) = middle;
	}
	return low;
}

/* A row gives whole traces in proportion to its samples, so the bound holds for any span of time.
 */
static double trace_quota(struct summer *summer, const struct planned_row *row)
{
	double samples = (double)max(*program_samples(summer, row), 1);

	return fmin(summer->trace_limit, summer->trace_scale * sqrt(samples)) *
	       (double)row->samples / samples;
}

static struct summer summer_new(struct read_plan *plan)
{
	struct summer summer = { .plan = plan,
				 .reader = counts_reader_new(plan->store),
				 .programs = DICT_OF(struct program_samples),
				 .trace_limit = TRACES_IN_PROFILE,
				 .trace_scale = INFINITY };

	read_plan_sort(plan);
	for (size_t i = 0; i < plan->row_count; i++)
		*program_samples(&summer, &plan->rows[i]) += plan->rows[i].samples;
	if (!detail_is_whole(&plan->filter->detail) &&
	    sum_quotas(&summer, TRACES_IN_PROFILE) > TRACES_IN_ANSWER)
		summer.trace_scale = find_trace_scale(&summer);
	if (plan->filter->detail.stacks == STACKS_FREQUENT && plan->samples > FEW_SAMPLES)
		find_frequent_stacks(&summer);
	return summer;
}

static struct transfer transfer_new(struct summer *summer, const struct profile *from,
				    struct profile *into)
{
	return (struct transfer){ .into = into,
				  .from = from,
				  .detail = summer->plan->filter->detail,
				  .frequent = summer->frequent,
				  .draw = &summer->draw,
				  .hide_kernel = summer->plan->filter->viewer,
				  .weight = 1 };
}

/* Adds a row to its target, and gives that. */
static struct process *add_row(struct summer *summer, const struct planned_row *row,
			       struct transfer *transfer)
{
	struct process seen = read_plan_row_process(summer->plan, row);
	struct process whole = row->target == row->process ? seen : program_of(&seen);
	struct process target =
		process_with_thread(&whole, read_plan_thread(summer->plan, row->thread));
	struct process *sum = processes_put(&transfer->into->processes, &target.key);
	AUTO_PROCESS struct process scratch = process_new();

	process_describe(sum, &target);
	scratch.key = seen.key;
	summer->draw.quota = trace_quota(summer, row);
	transfer_counts(transfer, sum,
			load_row(summer, row, detail_record_kinds(&transfer->detail), &scratch));
	if (summer->consume)
		SQL_RUN(summer->plan->store, "DELETE FROM counts WHERE rowid = ?", number(row->id));
	return sum;
}

/* Sums a group's rows in `into`. With a writer, each process is written and then forgotten. */
static void sum_group(struct summer *summer, uint32_t group, struct profile *into,
		      struct window_writer *writer)
{
	const struct read_plan *plan = summer->plan;
	struct transfer stored = transfer_new(summer, counts_reader_profile(summer->reader), into);

	while (summer->next_row < plan->row_count && plan->rows[summer->next_row].group == group &&
	       !plan->store->error) {
		const struct planned_row *row = &plan->rows[summer->next_row++];
		bool is_last = summer->next_row == plan->row_count || row[1].group != group ||
			       row[1].target != row->target || row[1].thread != row->thread;
		struct transfer pending = transfer_new(summer, profile_of(summer, row), into);
		struct process *sum = add_row(summer, row, row->pending ? &pending : &stored);

		transfer_finish(&pending);
		if (!writer || (!is_last && process_items(sum) <= MAX_ITEMS_A_ROW))
			continue;
		window_writer_add(writer, sum);
		process_clear(sum);
		dict_clear(&into->processes);
	}
	transfer_finish(&stored);

	for (size_t i = 0; plan->pending && i < plan->pending->count; i++)
		profile_take_late_names(into, plan->pending->items[i]);
}

static struct profile *profile_of_group(const struct read_plan *plan, uint32_t group)
{
	struct profile *profile = profile_new(&plan->groups[group].sum);

	profile->window = plan->groups[group].sum;
	return profile;
}

void read_plan_sum(struct read_plan *plan, struct profiles *into)
{
	AUTO_SUMMER struct summer summer = summer_new(plan);

	for (uint32_t group = 0; group < plan->group_count; group++) {
		struct profile *profile = profile_of_group(plan, group);

		*APPEND(into->items, into->count) = profile;
		sum_group(&summer, group, profile, NULL);
	}
}

static void write_group(struct summer *summer, uint32_t group, struct store *into, uint64_t window)
{
	CLEANUP(profile_free) struct profile *profile = profile_of_group(summer->plan, group);
	struct window_writer writer = { .store = into, .id = window, .profile = profile };

	sum_group(summer, group, profile, &writer);
	window_writer_finish(&writer);
}

void read_plan_copy(struct read_plan *plan, struct store *into)
{
	AUTO_SUMMER struct summer summer = summer_new(plan);

	for (uint32_t group = 0; group < plan->group_count; group++) {
		const struct parts *parts = &plan->groups[group].parts;
		uint64_t window = insert_window(into, &plan->groups[group].sum);

		if (parts->count)
			set_window_parts(into, window, parts);
		write_group(&summer, group, into, window);
	}
}

void read_plan_replace(struct read_plan *plan, uint64_t window, bool is_recording)
{
	AUTO_SUMMER struct summer summer = summer_new(plan);

	summer.consume = true;
	if (!is_recording)
		summer.trace_limit = traces_in_history(&plan->groups[0].sum);
	write_group(&summer, 0, plan->store, window);
}
