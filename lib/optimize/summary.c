/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/summary.h"

#include "lib/base/log.h"
#include "lib/base/text.h"

/* The thresholds for the verdict; the manual's page on optimizing explains them. */
#define ENOUGH_SAMPLES 1000
#define ENOUGH_TRACES 200
#define THIN_COUNT 10
#define MAX_THIN_SHARE 0.01

struct totals {
	uint64_t samples;
	uint64_t branches;
	uint64_t records; /* the samples that had branches; under look-ahead, the traces */
	size_t processes;
	bool has_sums;
};

/* Every branch of a record but one begins a range. */
static uint64_t count_records(const struct counters *counters)
{
	const __u64 *count = counters->count;

	return count[COUNT_BRANCHES] -
	       min(count[COUNT_BRANCHES], count[COUNT_RANGES] + count[COUNT_RANGES_REJECTED]);
}

/* A process's samples count by the share of its branches that touch the subject. */
static struct totals sum_runs(const struct runs *runs)
{
	AUTO_DICT struct dict processes = DICT_OF(struct { struct process_id key; });
	struct totals totals = { 0 };
	double samples = 0, records = 0;

	for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
		const struct counters *counters = &run->process->counters;
		struct process_id id = process_whole_id(run->process);
		double share = (double)run->branches /
			       (double)max(max(counters->count[COUNT_BRANCHES], run->branches), 1);

		samples += share * (double)counters->count[COUNT_SAMPLES];
		records += share * (double)count_records(counters);
		totals.branches += run->branches;
		dict_add(&processes, &id);
		totals.has_sums |= process_is_sum(run->process);
	}
	totals.samples = round_count(samples);
	totals.records = round_count(records);
	totals.processes = processes.count;
	return totals;
}

static uint64_t bytes_covered(const struct weighted_edges *weighted)
{
	AUTO_DICT struct dict levels = weighted_edges_levels(weighted);
	const struct range_level *level = levels.rows;
	uint64_t bytes = 0;

	for (uint32_t i = 0; i + 1 < levels.count; i++)
		if (level[i].count > 0)
			bytes += level[i + 1].key - level[i].key;
	return bytes;
}

/* The share of all executions that fell on edges which were hardly ever seen. */
static double thin_share(const struct weighted_edges *weighted)
{
	const struct weighted_count *edges = weighted->edges.rows;
	uint64_t all = 0, thin = 0, seen = 0;

	for (uint32_t i = 0; i < weighted->edges.count; i++) {
		seen += edges[i].seen;
		if (i + 1 < weighted->edges.count && edges[i].key.first == edges[i + 1].key.first &&
		    edges[i].key.second == edges[i + 1].key.second)
			continue;
		all += seen;
		thin += seen < THIN_COUNT ? seen : 0;
		seen = 0;
	}
	return all ? (double)thin / (double)all : 1;
}

static void log_inference(const struct weighted_edges *weighted)
{
	double all = 0, inferred = 0;

	FOR_EACH(const struct weighted_count, range, &weighted->ranges) {
		double bytes = (double)(range->key.second - range->key.first + 1);

		all += bytes * range->count;
		inferred += bytes * range->inferred;
	}
	if (inferred > 0)
		log_info("%.1f%% of the code's runs are inferred from samples and the flow of "
			 "control, "
			 "as traces do not pass there",
			 100 * inferred / all);
}

void log_verdict(const struct optimizer *optimizer, const struct optimizer_input *input)
{
	struct totals totals = sum_runs(input->runs);
	double thin = thin_share(input->weighted);
	double shortfall = optimizer->shortfall ? optimizer->shortfall(input) : 0;

	if (totals.samples < ENOUGH_SAMPLES)
		log_warning("that is not enough: it takes at least %s samples of this very build; "
			    "profile for longer, "
			    "or on more machines",
			    GROUPED(ENOUGH_SAMPLES));
	else if (input->runs->items[0].window->sampling_config.looks_ahead &&
		 totals.records < ENOUGH_TRACES)
		log_warning("that is not enough: only %s samples have a trace with branches, and "
			    "it takes "
			    "%d; profile for longer, or with --trace-every 1",
			    GROUPED(totals.records), ENOUGH_TRACES);
	else if (thin > MAX_THIN_SHARE)
		log_warning("that is not enough: %.2f%% of the branches are on edges seen under %d "
			    "times, and it should be %.0f%% at most; profile for longer, or deeper",
			    100 * thin, THIN_COUNT, 100 * MAX_THIN_SHARE);
	else if (shortfall > 1)
		log_info("that gives most of the gain; for all of it, %s asks for about %.1f times "
			 "as many samples",
			 optimizer->tool, shortfall);
	else
		log_info(
			"that is enough: %.1f%% of the branches are on edges seen %d times or more",
			100 * (1 - thin), THIN_COUNT);
}

void log_optimizer_summary(const struct subject *subject, const struct runs *runs,
			   const struct weighted_edges *weighted)
{
	AUTO_DICT struct dict functions = weighted_edges_functions(weighted, subject);
	uint64_t covered = bytes_covered(weighted), size = max(subject_code_size(subject), covered);
	struct totals totals = sum_runs(runs);
	AUTO_FREE char *origin = totals.has_sums
					 ? xstrdup("summed processes")
					 : xasprintf("%s process%s", GROUPED(totals.processes),
						     totals.processes == 1 ? "" : "es");

	log_info("used %s samples with %s %s branches of %s, from %s%s", GROUPED(totals.samples),
		 GROUPED(totals.branches),
		 runs->items[0].window->sampling_config.looks_ahead ? "looked-ahead" : "recorded",
		 subject->path, origin,
		 runs->reweighed ? ", weighed by their rates and depths" : "");
	if (runs->unverified)
		log_warning(
			"the file that ran was not seen; %s is taken for it, as the branches fit",
			subject->path);
	if (runs->other_builds)
		log_info("left out %s branches of other builds of it", GROUPED(runs->other_builds));
	if (weighted->impossible)
		log_info("left out %s ranges that ran past the end of a function",
			 GROUPED(weighted->impossible));
	log_info("they cover %s of its %s bytes of code (%.1f%%), in %s function%s",
		 GROUPED(covered), GROUPED(size), 100 * (double)covered / (double)size,
		 GROUPED(functions.count), functions.count == 1 ? "" : "s");
	log_inference(weighted);
}
