/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/coverage.h"

#include "lib/base/sort.h"
#include "lib/profile/views.h"

static const struct process *process_at(const struct coverage *coverage, uint32_t number)
{
	return dict_row(&coverage->profile->processes, number);
}

/* Gives each place the serial number of its last use as a point, or 0 if it has none. */
static uint32_t *find_uses(const struct process *process)
{
	uint32_t *uses = allocate(process->places.count, sizeof(*uses));
	uint32_t serial = 0;

	FOR_EACH(const struct trace_stop, stop, &process->trace_stops) {
		uses[stop->key.start] = ++serial;
		uses[stop->key.at] = ++serial;
	}
	FOR_EACH(const struct step, step, &process->steps) {
		if (step_has_range(process, step))
			uses[step->key.next_from] = ++serial;
	}
	FOR_EACH(const struct step, step, &process->steps) {
		uses[step->key.from] = ++serial;
		uses[step->key.to] = ++serial;
	}
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);

		if (leaf)
			uses[leaf->place] = ++serial;
	}
	return uses;
}

/* Makes the points of one binary's places, or of one process's that have no binary. */
static void add_points(struct coverage *coverage, struct sort_item *places, size_t count)
{
	struct site site = site_of_place(process_at(coverage, places->owner), places->row);

	for (size_t i = 0; i < count; i++)
		places[i].key =
			site_of_place(process_at(coverage, places[i].owner), places[i].row).offset;
	sort_items(places, count);

	for (size_t first = 0, end; first < count; first = end) {
		struct point *point = dict_append(&coverage->points);
		uint64_t latest = 0;

		point->site = site_moved(site, places[first].key);
		end = sort_run_end(places, first, count);
		for (const struct sort_item *place = places + first; place < places + end;
		     place++) {
			uint32_t *number = &coverage->numbers[place->owner][place->row];
			uint64_t use = (uint64_t)place->owner << 32 | *number;

			if (use > latest) {
				latest = use;
				point->process = place->owner;
				point->place = place->row;
			}
			*number = coverage->points.count - 1;
		}
	}
}

/* `numbers` holds each place's last use until add_points replaces that with its point. */
static void find_points(struct coverage *coverage)
{
	const struct dict *processes = &coverage->profile->processes;
	AUTO_FREE struct sort_item *places = NULL;
	size_t count = 0, room = 0;

	FOR_EACH(const struct process, process, processes)
		room += process->places.count;
	places = allocate(room, sizeof(*places));

	for (uint32_t owner = 0; owner < processes->count; owner++) {
		const struct process *process = process_at(coverage, owner);

		coverage->numbers[owner] = find_uses(process);
		for (uint32_t place = 0; place < process->places.count; place++) {
			struct site site = site_of_place(process, place);

			if (coverage->numbers[owner][place])
				places[count++] = (struct sort_item){
					(uint64_t)site.binary << 32 | site.process, place, owner
				};
		}
	}
	sort_items(places, count);
	for (size_t first = 0, end; first < count; first = end) {
		end = sort_run_end(places, first, count);
		add_points(coverage, places + first, end - first);
	}
}

/* Until the running sum is taken, `not_taken` is the change from the point before. */
static void add_range(struct point *start, struct point *end, uint64_t count, uint64_t weight)
{
	start->outcomes.not_taken += count;
	start->outcomes.not_taken_weight += weight;
	end->outcomes.not_taken -= count;
	end->outcomes.not_taken_weight -= weight;
}

static void add_stops(struct coverage *coverage, const uint32_t *numbers,
		      const struct process *process)
{
	struct point *points = coverage->points.rows;

	FOR_EACH(const struct trace_stop, stop, &process->trace_stops) {
		struct stop_key key = { numbers[stop->key.at], numbers[stop->key.start],
					stop->key.end, stop_has_range(process, stop) };
		struct stop *sum = dict_put(&coverage->stops, &key);

		sum->count += stop->count;
		sum->weight += stop->weight;
		if (key.has_range)
			add_range(&points[key.start], &points[key.at], stop->count, stop->weight);
	}
}

static void add_counts(struct coverage *coverage, const uint32_t *numbers,
		       const struct process *process)
{
	struct point *points = coverage->points.rows;

	add_stops(coverage, numbers, process);
	FOR_EACH(const struct step, step, &process->steps) {
		uint64_t weight = weight_of_step(step, coverage->profile->weight_unit);
		struct point *end;

		if (!step_has_range(process, step))
			continue;
		end = &points[numbers[step->key.next_from]];
		add_range(&points[numbers[step->key.to]], end, step->count, weight);
		end->outcomes.taken += step->count;
		end->outcomes.taken_weight += weight;
	}
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);

		if (leaf)
			points[numbers[leaf->place]].samples += stack->samples;
	}
}

static int stop_order(const void *left, const void *right)
{
	return compare_numbers(((const struct stop *)left)->key.at,
			       ((const struct stop *)right)->key.at);
}

struct coverage coverage_of(const struct profile *profile)
{
	struct coverage coverage = { profile, LIST_OF(struct point), DICT_OF(struct stop),
				     allocate(profile->processes.count + 1, sizeof(uint32_t *)) };
	uint64_t running = 0, running_weight = 0;

	find_points(&coverage);
	for (uint32_t i = 0; i < profile->processes.count; i++)
		add_counts(&coverage, coverage.numbers[i], process_at(&coverage, i));
	dict_sort(&coverage.stops, stop_order);

	/* A range ends in the binary that it starts in, so `running` is 0 between binaries. */
	FOR_EACH(struct point, point, &coverage.points) {
		point->outcomes.not_taken = running += point->outcomes.not_taken;
		point->outcomes.not_taken_weight = running_weight +=
			point->outcomes.not_taken_weight;
	}
	return coverage;
}

uint32_t coverage_first_stop(const struct coverage *coverage, uint32_t point)
{
	return lower_bound(coverage->stops.rows, coverage->stops.count, sizeof(struct stop),
			   &(struct stop){ .key.at = point }, stop_order);
}

void coverage_clear(struct coverage *coverage)
{
	for (size_t i = 0; coverage->numbers && coverage->numbers[i]; i++)
		free(coverage->numbers[i]);
	free_pointer(&coverage->numbers);
	dict_clear(&coverage->points);
	dict_clear(&coverage->stops);
}

struct outcomes coverage_at(const struct coverage *coverage, const struct site *site)
{
	uint32_t next = first_at_site(&coverage->points, site);

	if (next < coverage->points.count &&
	    compare_sites(&coverage_point(coverage, next)->site, site) == 0)
		return coverage_point(coverage, next)->outcomes;
	return coverage_arrivals(coverage, next);
}

struct location point_location(const struct coverage *coverage, const struct point *point)
{
	return profile_locate(coverage->profile, process_at(coverage, point->process),
			      point->place);
}
