/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/list.h"

struct weight {
	uint64_t key; /* a recipe */
	uint64_t weight;
};

struct sum {
	uint64_t key; /* a binary */
	struct listed_binary listed;
};

struct lister {
	const struct choice *choice;
	struct dict weights;
	struct dict sums;
};

static void take_weight(struct cursor *row, void *context)
{
	struct lister *lister = context;
	uint64_t sampling_config = take_u64(row);
	struct weight *weight = dict_put(&lister->weights, &sampling_config);

	weight->weight =
		sampling_config_weight(&(struct sampling_config){ .slowdown = take_u64(row) });
}

static struct listed_binary *take_listed(struct lister *lister, struct cursor *row)
{
	uint64_t id = take_u64(row);
	const struct known_binary *known = dict_get(&lister->choice->binaries, &id);
	struct sum *sum = dict_put(&lister->sums, &id);

	row->overrun |= !known;
	sum->listed.binary = known ? &known->binary : NULL;
	return &sum->listed;
}

static void take_counts(struct cursor *row, void *context)
{
	struct lister *lister = context;
	struct listed_binary *listed = take_listed(lister, row);
	uint64_t sampling_config = take_u64(row), samples = take_u64(row), branches = take_u64(row);
	const struct weight *weight = dict_get(&lister->weights, &sampling_config);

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
	static const struct chosen_query weights = { "recipe, any(slowdown)", "windows",
						     .rest = "GROUP BY recipe" };
	static const struct chosen_query counts = {
		"binary_ids, recipe, sum(binary_samples), sum(binary_branches)", "processes",
		"binary_ids, binary_samples, binary_branches",
		.rest = "GROUP BY binary_ids, recipe", .sums = true
	};
	static const struct chosen_query hosts = { "binary_ids, uniqExact(machine)", "processes",
						   "binary_ids", .rest = "GROUP BY binary_ids" };
	int r = choice_select(lister->choice, &weights, take_weight, lister);

	r = r ?: choice_select(lister->choice, &counts, take_counts, lister);
	return r ?: choice_select(lister->choice, &hosts, take_hosts, lister);
}

static int sum_order(const void *left, const void *right)
{
	const struct sum *a = left, *b = right;
	int order = compare_numbers(b->listed.samples, a->listed.samples);

	order = order ?: compare_numbers(b->listed.branches, a->listed.branches);
	return order ?: compare_numbers(a->key, b->key);
}

int fleet_list_binaries(const struct choice *choice, struct listed_binary **binaries, size_t *count)
{
	struct lister lister = { choice, DICT_OF(struct weight), DICT_OF(struct sum) };
	int r = choice->uploads.count ? read_sums(&lister) : 0;

	if (r >= 0) {
		dict_sort(&lister.sums, sum_order);
		*binaries = allocate(lister.sums.count, sizeof(**binaries));
		*count = lister.sums.count;
		FOR_EACH(const struct sum, sum, &lister.sums)
			(*binaries)[dict_number(&lister.sums, sum)] = sum->listed;
	}
	dict_clear(&lister.weights);
	dict_clear(&lister.sums);
	return r;
}
