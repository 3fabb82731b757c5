/* SPDX-License-Identifier: BSD-2-Clause */
/* Steps are sorted by the numbers of their points, so that those of one sum lie together. */
#include "lib/analysis/step_sums.h"

#include "lib/base/sort.h"

#define STEPS_AHEAD 16

struct block_step {
	uint32_t process;
	uint32_t step;
};

static uint64_t pair(uint32_t first, uint32_t second)
{
	return (uint64_t)first << 32 | second;
}

static const struct step *step_of(const struct profile *profile, const struct sort_item *item)
{
	const struct process *process = dict_row(&profile->processes, item->owner);

	return dict_row(&process->steps, item->row);
}

/* Gives the step that has a range. Rows after a process's steps are its stops, shown as steps. */
static struct step range_of(const struct profile *profile, uint32_t owner, uint32_t row)
{
	const struct process *process = dict_row(&profile->processes, owner);

	if (row < process->steps.count)
		return *(const struct step *)dict_row(&process->steps, row);
	return step_of_stop(dict_row(&process->trace_stops, row - process->steps.count));
}

static size_t list_stops(const struct coverage *coverage, uint32_t owner, struct sort_item *items)
{
	const struct process *process = dict_row(&coverage->profile->processes, owner);
	const uint32_t *points = coverage->numbers[owner];
	size_t count = 0;

	FOR_EACH(const struct trace_stop, stop, &process->trace_stops)
		if (stop_has_range(process, stop))
			items[count++] = (struct sort_item){
				pair(points[stop->key.start], points[stop->key.at]),
				process->steps.count + dict_number(&process->trace_stops, stop),
				owner
			};
	return count;
}

/* Sorts all steps by the points of their branches, or all ranges by their points. */
static size_t sort_steps(const struct coverage *coverage, bool by_range, struct sort_item **result)
{
	const struct dict *processes = &coverage->profile->processes;
	struct sort_item *steps;
	size_t count = 0, room = 0;

	FOR_EACH(const struct process, process, processes)
		room += process->steps.count + process->trace_stops.count;
	steps = allocate(room, sizeof(*steps));

	for (uint32_t owner = 0; owner < processes->count; owner++) {
		const struct process *process = dict_row(processes, owner);
		const uint32_t *points = coverage->numbers[owner];

		for (uint32_t row = 0; row < process->steps.count; row++) {
			const struct step *step = dict_row(&process->steps, row);
			uint32_t first = by_range ? step->key.to : step->key.from;
			uint32_t second = by_range ? step->key.next_from : step->key.to;

			if (!by_range || step_has_range(process, step))
				steps[count++] =
					(struct sort_item){ pair(points[first], points[second]),
							    row, owner };
		}
		if (by_range)
			count += list_stops(coverage, owner, steps + count);
	}
	sort_items(steps, count);
	*result = steps;
	return count;
}

/* Gives the end of the run that begins at `first`, and prefetches the steps that come later. */
static size_t next_run(const struct profile *profile, const struct sort_item *steps, size_t first,
		       size_t count)
{
	size_t end = sort_run_end(steps, first, count);

	for (size_t i = first + STEPS_AHEAD; i < min(end + STEPS_AHEAD, count); i++) {
		const struct process *process = dict_row(&profile->processes, steps[i].owner);

		if (steps[i].row < process->steps.count)
			__builtin_prefetch(dict_row(&process->steps, steps[i].row));
	}
	return end;
}

/*
 * Adds one process's steps to their branch. The branch is shown at the pair of places that took it
 * most, `most` times so far. A process has several pairs if it mapped the file more than once.
 */
static void add_process(struct hot_branch *branch, uint64_t *most, const struct profile *profile,
			struct sort_item *steps, size_t count)
{
	uint32_t chosen = 0; /* the first step of the pair that was chosen in this process */

	for (size_t i = 0; i < count; i++) {
		const struct step *step = step_of(profile, &steps[i]);
		struct edge_counts counts = edge_counts_of(step, profile->weight_unit);

		edge_counts_add(&branch->counts, &counts);
		branch->type = branch->type ?: step->key.traits & TRAIT_TYPE_MASK;
		steps[i].key = pair(step->key.from, step->key.to);
	}
	sort_items(steps, count);

	for (size_t first = 0, end; first < count; first = end) {
		uint64_t taken = 0;

		end = sort_run_end(steps, first, count);
		for (size_t i = first; i < end; i++)
			taken += step_of(profile, &steps[i])->count;
		if (taken < *most || (taken == *most && steps[first].row >= chosen))
			continue;
		*most = taken;
		chosen = steps[first].row;
		branch->process = steps[first].owner;
		branch->from = steps[first].key >> 32;
		branch->to = (uint32_t)steps[first].key;
	}
}

static struct hot_branch sum_branch(const struct coverage *coverage, struct sort_item *steps,
				    size_t count)
{
	struct hot_branch branch = {
		.key = { coverage_point(coverage, steps->key >> 32)->site,
			 coverage_point(coverage, (uint32_t)steps->key)->site }
	};
	uint64_t most = 0;

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && steps[end].owner == steps[first].owner)
			end++;
		add_process(&branch, &most, coverage->profile, steps + first, end - first);
	}
	return branch;
}

static int target_order(const void *left, const void *right)
{
	const struct hot_branch *a = left, *b = right;

	return compare_numbers(b->counts.weight, a->counts.weight)
		       ?: compare_sites(&a->key.to, &b->key.to);
}

struct dict sum_branches(const struct coverage *coverage)
{
	AUTO_FREE struct sort_item *steps = NULL;
	size_t count = sort_steps(coverage, false, &steps);
	struct dict branches = LIST_OF(struct hot_branch);

	for (size_t first = 0, end; first < count; first = end) {
		struct hot_branch branch;

		end = next_run(coverage->profile, steps, first, count);
		branch = sum_branch(coverage, steps + first, end - first);
		if (branch.counts.count)
			*(struct hot_branch *)dict_append(&branches) = branch;
	}

	for (uint32_t first = 0, end = 0; first < branches.count; first = end) {
		while (end < branches.count &&
		       site_order(dict_row(&branches, end), dict_row(&branches, first)) == 0)
			end++;
		sort_array(dict_row(&branches, first), end - first, branches.row_size,
			   target_order);
	}
	return branches;
}

struct branch_ends branch_locate(const struct profile *profile, const struct hot_branch *branch)
{
	const struct process *process = branch_process(profile, branch);

	return (struct branch_ends){ profile_locate(profile, process, branch->from),
				     profile_locate(profile, process, branch->to) };
}

struct blocks sum_blocks(const struct coverage *coverage)
{
	AUTO_FREE struct sort_item *steps = NULL;
	size_t count = sort_steps(coverage, true, &steps);
	struct blocks blocks = { LIST_OF(struct hot_block),
				 allocate(count, sizeof(*blocks.steps)) };

	for (size_t first = 0, end; first < count; first = end) {
		struct hot_block *block = dict_append(&blocks.list);

		end = next_run(coverage->profile, steps, first, count);
		*block = (struct hot_block){ steps[first].key >> 32, (uint32_t)steps[first].key,
					     first, end - first };
		for (size_t i = first; i < end; i++) {
			struct step step =
				range_of(coverage->profile, steps[i].owner, steps[i].row);

			block->count += step.count;
			block->weight += weight_of_step(&step, coverage->profile->weight_unit);
			block->cycles += step.range_cycles;
			blocks.steps[i] = (struct block_step){ steps[i].owner, steps[i].row };
		}
	}
	return blocks;
}

void blocks_clear(struct blocks *blocks)
{
	dict_clear(&blocks->list);
	free_pointer(&blocks->steps);
}

static int block_order(const void *left, const void *right)
{
	const struct hot_block *a = left, *b = right;

	return compare_numbers(pair(a->start, a->end), pair(b->start, b->end));
}

static uint32_t find_block(const struct blocks *blocks, uint32_t start, uint32_t end)
{
	return lower_bound(blocks->list.rows, blocks->list.count, sizeof(struct hot_block),
			   &(struct hot_block){ start, end }, block_order);
}

uint32_t blocks_from(const struct blocks *blocks, uint32_t point)
{
	return find_block(blocks, point, 0);
}

bool blocks_have(const struct blocks *blocks, uint32_t start, uint32_t end)
{
	return start <= end && find_block(blocks, start, end) < find_block(blocks, start, end + 1);
}

struct block_details block_details(const struct profile *profile, const struct blocks *blocks,
				   const struct hot_block *block)
{
	struct block_details details = { 0 };

	for (uint32_t i = 0; i < block->step_count; i++) {
		const struct block_step *at = &blocks->steps[block->first_step + i];
		const struct process *process = dict_row(&profile->processes, at->process);
		struct step step = range_of(profile, at->process, at->step);

		if (i == 0) {
			details.start = profile_locate(profile, process, step.key.to);
			details.end = profile_locate(profile, process, step.key.next_from);
		}
		range_counts_add_step(&details.counts, &step, profile->weight_unit);
	}
	return details;
}
