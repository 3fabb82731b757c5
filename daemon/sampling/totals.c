/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/sampling/totals.h"

#include "lib/base/limit.h"
#include "lib/base/text.h"

/* The label of counts that have no name, or whose name finds no room under max_series. */
#define OTHER "other"

/* The label of series that went idle. They are not added to OTHER, whose rate would jump. */
#define EXPIRED "expired"

static struct digest key_of(const char *label)
{
	struct digest key = { 0 };

	digest_text(&key, label);
	return key;
}

static struct series *find(const struct totals *totals, const char *label)
{
	struct digest key = key_of(label);

	return dict_get(&totals->series, &key);
}

static struct series *put(struct totals *totals, const char *label)
{
	struct digest key = key_of(label);
	struct series *series = dict_put(&totals->series, &key);

	series->label = series->label ?: xstrdup(label);
	return series;
}

static void series_add(struct series *into, const struct series *series)
{
	counters_add(&into->counters, &series->counters);
	into->block_cycles += series->block_cycles;
	for (size_t i = 0; i < BUCKET_COUNT; i++)
		into->blocks[i] += series->blocks[i];
	into->active_at = monotonic_now();
}

static void add_under(struct totals *totals, const char *name, const struct series *counts)
{
	AUTO_FREE char *label = text_valid(name && *name ? name : OTHER);
	size_t labelled = totals->series.count - !!find(totals, OTHER) - !!find(totals, EXPIRED);
	bool fits = find(totals, label) || labelled < totals->settings.max_series;

	series_add(&totals->all, counts);
	if (totals->settings.breakdown == BREAKDOWN_NONE)
		return;
	series_add(put(totals, fits ? label : OTHER), counts);
	limit_reached_times(LIMIT_SERIES, !fits && name);
}

static void add_process(struct totals *totals, const struct process *process, uint64_t weight)
{
	enum label label = totals->settings.breakdown == BREAKDOWN_UNIT ? LABEL_UNIT : LABEL_COMM;
	struct series counts = { .counters = counters_scaled(process->counters, weight) };
	struct context_counts contexts = { 0 };

	FOR_EACH(const struct step, step, &process->steps) {
		counts.blocks[TRAIT_BUCKET(step->key.traits)] += weight * step->count;
		counts.block_cycles += weight * step->range_cycles;
	}
	add_under(totals, process->labels[label], &counts);

	process_count_contexts(process, &contexts);
	for (size_t i = 0; i < CONTEXT_COUNT; i++) {
		totals->contexts.samples[i] += weight * contexts.samples[i];
		totals->contexts.branches[i] += weight * contexts.branches[i];
	}
}

void totals_add(struct totals *totals, const struct profile *profile)
{
	const struct window *window = &profile->window;
	uint64_t weight = sampling_config_weight(&window->sampling_config);
	struct traces traces = traces_scaled(window->traces, weight);
	struct counters counters = profile_totals(profile);

	if (window->sampling_config.mode != totals->mode && counters.count[COUNT_ENTRIES])
		return;

	totals_expire(totals);
	totals->samples_taken += counters.count[COUNT_SAMPLES];
	traces_add(&totals->traces, &traces);
	add_under(totals, NULL,
		  &(struct series){ .counters = counters_scaled(window->unattributed, weight) });
	FOR_EACH(const struct process, process, &profile->processes)
		add_process(totals, process, weight);
}

void totals_add_losses(struct totals *totals, const struct profile *profile)
{
	for (size_t i = 0; i < LOSS_COUNT; i++)
		totals->losses[i] += profile->window.losses[i];
}

struct expiry {
	uint64_t before;
	struct series sum;
};

static bool keep_if_active(void *row, void *context)
{
	struct series *series = row;
	struct expiry *expiry = context;

	if (series->active_at >= expiry->before || streq(series->label, OTHER) ||
	    streq(series->label, EXPIRED))
		return true;

	series_add(&expiry->sum, series);
	free(series->label);
	return false;
}

void totals_expire(struct totals *totals)
{
	uint64_t now = monotonic_now();
	struct expiry expiry = { .before = now - min(now, totals->settings.series_expiry) };

	dict_filter(&totals->series, keep_if_active, &expiry);
	if (expiry.sum.active_at)
		series_add(put(totals, EXPIRED), &expiry.sum);
}

void totals_clear(struct totals *totals)
{
	FOR_EACH(struct series, series, &totals->series)
		free(series->label);
	dict_clear(&totals->series);
}

void totals_configure(struct totals *totals, const struct metrics_settings *settings)
{
	bool fits = settings->breakdown == totals->settings.breakdown &&
		    settings->max_series >= totals->settings.max_series;

	totals->settings = *settings;
	if (fits && totals->series.row_size)
		return;

	totals_clear(totals);
	totals->series = DICT_OF(struct series);
	if (settings->breakdown != BREAKDOWN_NONE && totals->all.counters.count[COUNT_SAMPLES])
		series_add(put(totals, EXPIRED), &totals->all);
}

void totals_set_mode(struct totals *totals, enum mode mode)
{
	if (mode == totals->mode)
		return;

	totals_clear(totals);
	*totals = (struct totals){ .mode = mode,
				   .settings = totals->settings,
				   .series = totals->series };
}
