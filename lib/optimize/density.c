/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/density.h"

#include "lib/optimize/line_tree.h"

#define HOT_SHARE 0.99

/* The defaults of each tool's --profile-density-threshold. */
#define BOLT_DENSITY 60
#define LLVM_DENSITY 50

/* The tools divide code up a little differently, so a profile must pass with room to spare. */
#define MARGIN 1.5

struct function_work {
	uint64_t key;
	double work; /* the sum of the counts of its bytes, or of its lines */
	double size; /* how many of those it has */
};

static int densest_first(const void *left, const void *right)
{
	const struct function_work *a = left, *b = right;
	double difference = b->work / b->size - a->work / a->size;

	return (difference > 0) - (difference < 0);
}

static double shortfall_of(struct dict *functions, double needed)
{
	double all = 0, reached = 0;

	FOR_EACH(const struct function_work, function, functions)
		all += function->work;
	dict_sort(functions, densest_first);
	FOR_EACH(const struct function_work, function, functions) {
		reached += function->work;
		if (function->work > 0 && reached >= HOT_SHARE * all)
			return MARGIN * needed * function->size / function->work;
	}
	return 0;
}

double bolt_shortfall(const struct optimizer_input *input)
{
	AUTO_DICT struct dict functions = DICT_OF(struct function_work);

	FOR_EACH(const struct weighted_count, range, &input->weighted->ranges) {
		struct function function = subject_function_at(input->subject, range->key.first);
		struct function_work *sum;

		if (!function.size || strstr(function.name, "@plt"))
			continue;
		sum = dict_put(&functions, &function.address);
		sum->size = (double)function.size;
		sum->work += range->count * (double)(range->key.second - range->key.first);
	}
	return shortfall_of(&functions, BOLT_DENSITY);
}

double llvm_shortfall(const struct optimizer_input *input)
{
	AUTO_LINE_TREE struct line_tree tree =
		line_tree_of(input->subject, input->weighted, input->origins,
			     (struct line_tree_form){ .discriminators = true });
	AUTO_DICT struct dict functions = DICT_OF(struct function_work);

	FOR_EACH(const struct line_count, line, &tree.lines) {
		const struct instance *instance = dict_row(&tree.instances, line->key.instance);
		struct function_work *sum;

		if (line->key.target != NO_ROW)
			continue;
		while (instance->key.outer != NO_ROW)
			instance = dict_row(&tree.instances, instance->key.outer);
		sum = dict_put(&functions, &(uint64_t){ instance->key.function });
		sum->size++;
		sum->work += line->count;
	}
	return shortfall_of(&functions, LLVM_DENSITY);
}
