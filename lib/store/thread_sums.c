/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the number of threads in a plan's sums small. Each name has its own copy of the code that
 * it ran, so a large pool would multiply the size of its process, and ever new names would never
 * level off. Pools are summed first, and then the smallest of the names that remain.
 */
#include "lib/profile/threads.h"
#include "lib/store/read_plan.h"

/* The names that one process or program has left afterwards, beside its own and the wildcard. */
#define NAMES_KEPT 64

struct planned_thread {
	struct digest key;
	char *name;
};

/* The rows of one target that have one name. */
struct member {
	struct member_key {
		uint32_t group, target, thread;
	} key;
	uint32_t renamed;
	uint64_t samples;
};

/* The members of a pool, or with the thread NO_ROW all those of a target. */
struct tally {
	struct member_key key;
	uint32_t count;
};

uint32_t read_plan_add_thread(struct read_plan *plan, const char *name)
{
	struct digest key = digest_of(name);
	struct planned_thread *thread;

	if (!name)
		return NO_ROW;
	if (!plan->threads.row_size)
		plan->threads = DICT_OF(struct planned_thread);
	thread = dict_put(&plan->threads, &key);
	thread->name = thread->name ?: xstrdup(name);
	return dict_number(&plan->threads, thread);
}

const char *read_plan_thread(const struct read_plan *plan, uint32_t number)
{
	if (number == NO_ROW)
		return NULL;
	return ((const struct planned_thread *)dict_row(&plan->threads, number))->name;
}

void read_plan_clear_threads(struct read_plan *plan)
{
	FOR_EACH(struct planned_thread, thread, &plan->threads)
		free(thread->name);
	dict_clear(&plan->threads);
}

static struct member *member_of(struct dict *members, const struct planned_row *row)
{
	return dict_put(members, &(struct member_key){ row->group, row->target, row->thread });
}

static struct dict find_members(const struct read_plan *plan)
{
	struct dict members = DICT_OF(struct member);

	for (const struct planned_row *row = plan->rows; row < plan->rows + plan->row_count; row++)
		if (row->is_named)
			member_of(&members, row)->samples += row->samples;
	return members;
}

static void rename_rows(struct read_plan *plan, struct dict *members)
{
	for (struct planned_row *row = plan->rows; row < plan->rows + plan->row_count; row++)
		if (row->is_named)
			row->thread = member_of(members, row)->renamed;
}

static struct tally *tally_of(struct dict *tallies, const struct member *member, uint32_t thread)
{
	return dict_put(tallies,
			&(struct member_key){ member->key.group, member->key.target, thread });
}

/* A pool of which a part is summed already counts as large, so that it is not kept in two ways. */
static void sum_large_pools(struct read_plan *plan, size_t few_names)
{
	AUTO_DICT struct dict members = find_members(plan), tallies = DICT_OF(struct tally);

	FOR_EACH(struct member, member, &members) {
		AUTO_FREE char *pool = xstrdup(read_plan_thread(plan, member->key.thread));

		thread_name_to_pool(pool);
		member->renamed = read_plan_add_thread(plan, pool);
		tally_of(&tallies, member, member->renamed)->count +=
			member->renamed == member->key.thread ? SMALL_POOL : 1;
		tally_of(&tallies, member, NO_ROW)->count++;
	}
	FOR_EACH(struct member, member, &members)
		if (tally_of(&tallies, member, NO_ROW)->count <= few_names ||
		    tally_of(&tallies, member, member->renamed)->count <= SMALL_POOL)
			member->renamed = member->key.thread;
	rename_rows(plan, &members);
}

static int member_order(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return compare_numbers(b->samples, a->samples) ?: memcmp(a, b, sizeof(a->key));
}

static void sum_small_names(struct read_plan *plan, size_t kept)
{
	AUTO_DICT struct dict members = find_members(plan), tallies = DICT_OF(struct tally);
	uint32_t others = read_plan_add_thread(plan, OTHER_THREADS);

	dict_sort(&members, member_order);
	FOR_EACH(struct member, member, &members) {
		bool stays = member->key.thread != others &&
			     tally_of(&tallies, member, NO_ROW)->count++ < kept;

		member->renamed = stays ? member->key.thread : others;
	}
	rename_rows(plan, &members);
}

void read_plan_sum_threads(struct read_plan *plan)
{
	sum_large_pools(plan, plan->few_threads);
	sum_small_names(plan, max(plan->few_threads, NAMES_KEPT));
}
