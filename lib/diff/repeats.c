/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/repeats.h"

/* The arcs that one search may visit. One that is cut off still bounds the cycle from below. */
#define SEARCH_BUDGET 20000

/* A taken branch, and the straight run after it. */
struct arc {
	struct arc_key {
		struct site from, start, end;
	} key;
	uint32_t next;   /* the first arc that leaves from `end`, or NO_ROW */
	uint32_t search; /* the last search that reached this arc */
};

struct repeats {
	struct dict arcs; /* ordered by `from` */
	struct dict runs; /* rows of struct run, ordered by `end` */
	uint64_t longest; /* the length of the longest run, in bytes */
	uint32_t *queue;
	uint32_t queued;
	uint32_t search;
	uint32_t depth;
};

struct run {
	struct run_key {
		struct site end, start;
	} key;
	uint32_t next;
};

static bool leaves_from(const struct repeats *repeats, uint32_t arc, const struct site *site)
{
	return arc < repeats->arcs.count && compare_sites(dict_row(&repeats->arcs, arc), site) == 0;
}

static void add_arcs(struct repeats *repeats, const struct process *process)
{
	FOR_EACH(const struct step, step, &process->steps)
		if (step->key.next_from != NO_ROW)
			dict_add(&repeats->arcs,
				 &(struct arc_key){ site_of_place(process, step->key.from),
						    site_of_place(process, step->key.to),
						    site_of_place(process, step->key.next_from) });
}

struct repeats *repeats_new(const struct profile *profile)
{
	struct repeats *repeats = NEW(struct repeats);
	struct counters totals = profile_totals(profile);

	repeats->depth = min(profile->window.sampling_config.depth ?: SAMPLE_MAX_ENTRIES,
			     SAMPLE_MAX_ENTRIES);
	repeats->arcs = DICT_OF(struct arc);
	repeats->runs = DICT_OF(struct run);

	/* Use the steps only if most entries have a range: otherwise they miss many paths. */
	if (totals.count[COUNT_RANGES] >= totals.count[COUNT_BRANCHES] / 4 * 3)
		FOR_EACH(const struct process, process, &profile->processes)
			add_arcs(repeats, process);
	dict_sort(&repeats->arcs, site_order);

	FOR_EACH(struct arc, arc, &repeats->arcs) {
		struct run *run =
			dict_put(&repeats->runs, &(struct run_key){ arc->key.end, arc->key.start });
		uint32_t next = first_at_site(&repeats->arcs, &arc->key.end);

		run->next = arc->next = leaves_from(repeats, next, &arc->key.end) ? next : NO_ROW;
		repeats->longest =
			max(repeats->longest, arc->key.end.offset - arc->key.start.offset);
	}
	dict_sort(&repeats->runs, site_order);
	repeats->queue = allocate(repeats->arcs.count, sizeof(*repeats->queue));
	return repeats;
}

void repeats_free(struct repeats *repeats)
{
	if (!repeats)
		return;

	dict_clear(&repeats->arcs);
	dict_clear(&repeats->runs);
	free(repeats->queue);
	free(repeats);
}

/* Queues the arcs that leave from the same branch as this one. */
static void enqueue(struct repeats *repeats, uint32_t first)
{
	const struct arc *leader = first == NO_ROW ? NULL : dict_row(&repeats->arcs, first);

	if (!leader || leader->search == repeats->search)
		return;
	for (uint32_t i = first; leaves_from(repeats, i, &leader->key.from); i++) {
		((struct arc *)dict_row(&repeats->arcs, i))->search = repeats->search;
		repeats->queue[repeats->queued++] = i;
	}
}

static bool covers(const struct site *start, const struct site *end, const struct site *site)
{
	return compare_sites(start, site) <= 0 && compare_sites(site, end) <= 0;
}

/* Queues the arcs that follow each run over the site. Gives false if there is no such run. */
static bool begin_search(struct repeats *repeats, const struct site *site)
{
	bool found = false;

	repeats->search++;
	repeats->queued = 0;
	for (uint32_t i = first_at_site(&repeats->runs, site); i < repeats->runs.count; i++) {
		const struct run *run = dict_row(&repeats->runs, i);

		if (!sites_share_space(&run->key.end, site) ||
		    run->key.end.offset - site->offset > repeats->longest)
			break;
		if (covers(&run->key.start, &run->key.end, site)) {
			enqueue(repeats, run->next);
			found = true;
		}
	}
	return found;
}

/* The length of the shortest cycle through the site, in taken branches; searched breadth first. */
static uint32_t shortest_cycle(struct repeats *repeats, const struct site *site)
{
	uint32_t length = 1, taken = 0;

	if (!begin_search(repeats, site))
		return 1;

	for (; length < repeats->depth && taken < SEARCH_BUDGET; length++) {
		for (uint32_t level_end = repeats->queued; taken < level_end; taken++) {
			const struct arc *arc = dict_row(&repeats->arcs, repeats->queue[taken]);

			if (covers(&arc->key.start, &arc->key.end, site))
				return length;
			enqueue(repeats, arc->next);
		}
	}
	return length;
}

uint32_t repeats_at(struct repeats *repeats, const struct site *site)
{
	uint32_t length = shortest_cycle(repeats, site);

	return (repeats->depth + length - 1) / length;
}
