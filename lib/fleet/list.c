/* SPDX-License-Identifier: BSD-2-Clause */
/* The binaries that a fleet spends its samples in. */
#include "lib/fleet/read.h"

struct weight {
	uint64_t key; /* the id of a sampling configuration */
	uint64_t weight;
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
	struct listed_binary *listed = dict_put(lister->sums, &id);

	row->overrun |= !known;
	listed->binary = known ? &known->binary : NULL;
	return listed;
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
	const struct listed_binary *a = left, *b = right;
	int order = compare_numbers(b->samples, a->samples);

	return order ?: compare_numbers(b->branches, a->branches) ?: compare_numbers(a->key, b->key);
}

int fleet_list_binaries(const struct window_set *chosen, struct dict *binaries)
{
	AUTO_DICT struct dict weights = DICT_OF(struct weight);
	int r;

	*binaries = DICT_OF(struct listed_binary);
	r = chosen->uploads.count ? read_sums(&(struct lister){ chosen, &weights, binaries }) : 0;
	if (r < 0)
		return r;
	dict_sort(binaries, sum_order);
	return 0;
}
