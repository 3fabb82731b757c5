/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/list.h"

struct weight {
	uint64_t key; /* the id of a sampling configuration */
	uint64_t weight;
};

struct sum {
	uint64_t key; /* the id of a binary */
	struct listed_binary listed;
};

struct lister {
	const struct window_set *chosen;
	struct dict *weights;
	struct dict *sums;
};

static void take_weight(struct cursor *row, void *context)
{
	struct lister *lister = context;
	uint64_t config = take_u64(row);
	struct weight *weight = dict_put(lister->weights, &config);

	weight->weight =
		sampling_config_weight(&(struct sampling_config){ .slowdown = take_u64(row) });
}

static struct listed_binary *take_listed(struct lister *lister, struct cursor *row)
{
	uint64_t id = take_u64(row);
	const struct known_binary *known = dict_get(&lister->chosen->binaries, &id);
	struct sum *sum = dict_put(lister->sums, &id);

	row->overrun |= !known;
	sum->listed.binary = known ? &known->binary : NULL;
	return &sum->listed;
}

static void take_counts(struct cursor *row, void *context)
{
	struct lister *lister = context;
	struct listed_binary *listed = take_listed(lister, row);
	uint64_t config = take_u64(row), samples = take_u64(row), branches = take_u64(row);
	const struct weight *weight = dict_get(lister->weights, &config);

	row->overrun |= !weight;
	if (!weight)
		return;
	listed->samples += samples * weight->weight;
	listed->branches += branches * weight->weight;
}

static void take_hosts(struct cursor *row, void *context)
{
	struct listed_binary *listed = take_listed(context, row);

	listed->hosts = take_u64(row);
}

static int read_sums(struct lister *lister)
{
	static const struct window_query weights = { "recipe, any(slowdown)", "windows",
						     .rest = "GROUP BY recipe" };
	static const struct window_query counts = {
		"binary_ids, recipe, sum(binary_samples), sum(binary_branches)", "processes",
		"binary_ids, binary_samples, binary_branches",
		.rest = "GROUP BY binary_ids, recipe", .sums = true
	};
	static const struct window_query hosts = { "binary_ids, uniqExact(machine)", "processes",
						   "binary_ids", .rest = "GROUP BY binary_ids" };
	int r = window_set_select(lister->chosen, &weights, take_weight, lister);

	if (r < 0)
		return r;
	r = window_set_select(lister->chosen, &counts, take_counts, lister);
	if (r < 0)
		return r;
	return window_set_select(lister->chosen, &hosts, take_hosts, lister);
}

static int sum_order(const void *left, const void *right)
{
	const struct sum *a = left, *b = right;

	if (a->listed.samples != b->listed.samples)
		return compare_numbers(b->listed.samples, a->listed.samples);
	return compare_numbers(b->listed.branches, a->listed.branches)
		       ?: compare_numbers(a->key, b->key);
}

int fleet_list_binaries(const struct window_set *chosen, struct listed_binary **binaries,
			size_t *count)
{
	AUTO_DICT struct dict weights = DICT_OF(struct weight), sums = DICT_OF(struct sum);
	int r = chosen->uploads.count ? read_sums(&(struct lister){ chosen, &weights, &sums }) : 0;

	if (r < 0)
		return r;

	dict_sort(&sums, sum_order);
	*binaries = allocate(sums.count, sizeof(**binaries));
	*count = sums.count;
	FOR_EACH(const struct sum, sum, &sums)
		(*binaries)[dict_number(&sums, sum)] = sum->listed;
	return 0;
}
