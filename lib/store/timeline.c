/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/timeline.h"

#include "lib/store/read_plan.h"

const char *const timeline_key_names[] = { "program", "unit", NULL };

static const bool labels_of_key[][LABEL_COUNT] = {
	[TIMELINE_BY_PROGRAM] = { [LABEL_COMM] = true,
				  [LABEL_EXE] = true,
				  [LABEL_UNIT] = true,
				  [LABEL_CONTAINER] = true },
	[TIMELINE_BY_UNIT] = { [LABEL_UNIT] = true, [LABEL_CONTAINER] = true },
};

struct request {
	const struct filter *filter;
	const struct profiles *pending;
	struct timeline *timeline;
};

static bool keep_series(void *row, void *kept)
{
	struct timeline_series *series = row;

	if (*(size_t *)kept) {
		--*(size_t *)kept;
		return true;
	}
	for (size_t i = 0; i < LABEL_COUNT; i++)
		free(series->labels[i]);
	free(series->samples);
	return false;
}

void timeline_clear(struct timeline *timeline)
{
	dict_filter(&timeline->series, keep_series, &(size_t){ 0 });
	dict_clear(&timeline->series);
	free_pointer(&timeline->windows);
	timeline->window_count = 0;
}

static struct timeline_series *series_of(struct timeline *timeline, const struct process *process)
{
	const bool *wanted = labels_of_key[timeline->by];
	struct digest key = { 0 };
	struct timeline_series *series;

	for (size_t i = 0; i < LABEL_COUNT; i++)
		digest_text(&key, wanted[i] ? process->labels[i] : NULL);
	series = dict_put(&timeline->series, &key);
	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (wanted[i] && !series->labels[i])
			series->labels[i] = xstrdup(process->labels[i]);
	return series;
}

static int series_order(const void *left, const void *right)
{
	const struct timeline_series *a = left, *b = right;

	return compare_numbers(b->total, a->total) ?: compare_numbers(a->key.low, b->key.low);
}

static uint64_t scaled_samples(const struct read_plan *plan, const struct planned_row *row)
{
	return row->samples * sampling_config_weight(&plan->groups[row->group].sum.sampling_config);
}

static void add_windows(struct timeline *timeline, const struct read_plan *plan)
{
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct window *window = &plan->groups[i].sum;
		const struct sampling_config *config = &window->sampling_config;

		*APPEND(timeline->windows, timeline->window_count) = (struct timeline_window){
			.start = window->start,
			.end = window->end,
			.duration = window->duration,
			.frequency = config->frequency,
			.period = config->period,
			.slowdown = config->slowdown,
			.samples = window->unattributed.count[COUNT_SAMPLES] *
				   sampling_config_weight(config),
		};
	}
}

/* Adds the series. Totals come first, so only those that are kept need a number for each window. */
static void add_series(struct timeline *timeline, const struct read_plan *plan)
{
	AUTO_FREE struct digest *keys = allocate(plan->row_count, sizeof(*keys));

	for (size_t i = 0; i < plan->row_count; i++) {
		struct process process = read_plan_row_process(plan, &plan->rows[i]);
		struct timeline_series *series = series_of(timeline, &process);

		series->total += scaled_samples(plan, &plan->rows[i]);
		keys[i] = series->key;
	}
	dict_sort(&timeline->series, series_order);
	dict_filter(&timeline->series, keep_series, &(size_t){ timeline->limit });

	FOR_EACH(struct timeline_series, series, &timeline->series)
		series->samples = allocate(timeline->window_count, sizeof(*series->samples));
	for (size_t i = 0; i < plan->row_count; i++) {
		const struct planned_row *row = &plan->rows[i];
		struct timeline_series *series = dict_get(&timeline->series, &keys[i]);

		timeline->windows[row->group].samples += scaled_samples(plan, row);
		if (series)
			series->samples[row->group] += scaled_samples(plan, row);
	}
}

static int read_timeline(struct store *store, void *context)
{
	struct request *request = context;
	AUTO_READ_PLAN struct read_plan plan = read_plan_new(store, request->filter);

	timeline_clear(request->timeline);
	request->timeline->series = DICT_OF(struct timeline_series);

	sql_script(store, "BEGIN");
	read_plan_select(&plan, request->pending, GROUP_EACH_WINDOW);
	add_windows(request->timeline, &plan);
	add_series(request->timeline, &plan);
	return sql_result(store, "read");
}

int store_read_timeline(struct store *store, const struct filter *filter,
			const struct profiles *pending, struct timeline *timeline)
{
	return read_or_salvage(store, read_timeline,
			       &(struct request){ filter, pending, timeline });
}
