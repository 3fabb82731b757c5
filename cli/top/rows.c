/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/top/rows.h"

#include "lib/analysis/hot.h"
#include "lib/analysis/names.h"
#include "lib/analysis/weight.h"
#include "lib/base/text.h"
#include "lib/code/instruction.h"
#include "lib/estimate/estimates.h"

#define SHORT_CONTAINER_ID 12

/* The rows of one function's branches. */
struct branch_list {
	struct site key;
	struct buffer rows;
};

static void put_row(struct buffer *into, const struct top_row *row, const struct buffer *children)
{
	put_number(into, row->id);
	for (size_t i = 0; i < TEXT_COUNT; i++)
		put_text(into, row->texts[i] ?: "");
	for (size_t i = 0; i < FIGURE_COUNT; i++)
		put_number(into, row->figures[i]);
	put_number(into, children ? children->size : 0);
	if (children && children->size)
		put_bytes(into, children->data, children->size);
}

bool top_row_take(struct cursor *list, struct top_row *row)
{
	row->id = take_number(list);
	for (size_t i = 0; i < TEXT_COUNT; i++)
		row->texts[i] = take_text(list);
	for (size_t i = 0; i < FIGURE_COUNT; i++)
		row->figures[i] = take_number(list);
	row->children = take_cursor(list, take_number(list));
	return !list->overrun;
}

/* Adds code to a row's id. Unlike a site, this does not depend on the order of the binaries. */
static void digest_code(struct digest *id, const struct location *location, uint64_t offset)
{
	if (location->binary)
		digest_bytes(id, &location->binary->key, sizeof(location->binary->key));
	digest_bytes(id, &offset, sizeof(offset));
}

static void set_edge_figures(struct top_row *row, const struct profile *profile,
			     const struct edge_counts *counts)
{
	row->figures[FIGURE_BRANCHES] = weighted_count(counts->weight, profile->weight_unit);
	row->figures[FIGURE_MISPREDICTED] = counts->mispredicted;
	row->figures[FIGURE_JUDGED] = counts->mispredicted + counts->predicted;
	row->figures[FIGURE_CYCLES] = counts->cycles;
	row->figures[FIGURE_TIMED] = counts->timed;
}

static uint64_t figure_of(double weight)
{
	return weight < 0x1p63 ? (uint64_t)(weight + 0.5) : INT64_MAX;
}

static void set_estimate(struct top_row *row, double mispredictions, double executions, bool thin)
{
	row->figures[FIGURE_ESTIMATED_MISSES] = figure_of(mispredictions);
	row->figures[FIGURE_ESTIMATED_RUNS] = figure_of(executions);
	row->figures[FIGURE_ESTIMATE_IS_THIN] = thin;
}

/* An estimate is of an instruction, so each edge of an indirect branch gets its part. */
static void set_edge_estimate(struct top_row *row, const struct estimated_branch *estimated,
			      const struct hot_branch *branch, struct outcomes outcomes)
{
	double part = 1;

	if (!is_conditional(estimated->type) && branch->counts.count < outcomes.taken)
		part = (double)branch->counts.count / (double)outcomes.taken;
	set_estimate(row, part * estimated_mispredictions(estimated), part * estimated->executions,
		     estimated->thin);
}

/* The function's name is above the list, so a place within it goes by its offset alone. */
static char *name_within(const struct location *location, const struct symbol *function)
{
	const struct position *position = location_position(location);
	AUTO_FREE char *line = NULL;
	uint64_t offset;

	if (!function || location->symbol != function)
		return name_location(location);

	offset = location->offset - function->offset;
	line = name_line(position ? position->frames : NULL);
	return *line ? xasprintf("+0x%" PRIx64 " (%s)", offset, line)
		     : xasprintf("+0x%" PRIx64, offset);
}

static void put_branch(struct buffer *into, const struct profile *profile,
		       const struct hot_branch *branch, const struct branch_ends *ends,
		       struct outcomes outcomes, const struct estimated_branch *estimated)
{
	AUTO_FREE char *from = name_within(&ends->from, ends->from.symbol);
	AUTO_FREE char *to = name_within(&ends->to, ends->from.symbol);
	struct top_row row = { .texts = { from, to, branch_type_names[branch->type] } };
	struct digest id = { 0 };

	digest_code(&id, &ends->from, branch->key.from.offset);
	digest_code(&id, &ends->to, branch->key.to.offset);
	row.id = id.low;
	set_edge_figures(&row, profile, &branch->counts);
	if (estimated)
		set_edge_estimate(&row, estimated, branch, outcomes);
	if (branch->type == BRANCH_CONDITIONAL ||
	    (branch->type == BRANCH_UNKNOWN && outcomes.not_taken)) {
		/* The runs stay raw, as they tell whether the rate is thinly sampled. */
		row.figures[FIGURE_RUNS] = outcomes_total(outcomes);
		row.figures[FIGURE_TAKEN] = (unsigned __int128)outcomes_total(outcomes) *
					    outcomes.taken_weight /
					    max(outcomes_weight(outcomes), 1);
	}
	put_row(into, &row, NULL);
}

static void put_function(struct buffer *into, const struct hot_function *function,
			 const struct branch_list *branches, const struct profile *profile,
			 const struct estimated_function *estimated)
{
	AUTO_FREE char *name = brief_function(&function->location);
	AUTO_FREE char *binary = name_binary(&function->location);
	struct top_row row = {
		.texts = { name, binary },
		.figures = { [FIGURE_SAMPLES] = function->self,
			     [FIGURE_WITH_CALLEES] = function->total,
			     [FIGURE_UNSEEN] = profile->window.sampling_config.looks_ahead &&
					       function->location.place->context != CONTEXT_USER },
	};
	struct digest id = { 0 };

	digest_code(&id, &function->location, function->key.offset);
	row.id = id.low;
	set_edge_figures(&row, profile, &function->edges);
	if (estimated)
		set_estimate(&row, estimated->mispredictions, estimated->executions,
			     estimated->thin);
	put_row(into, &row, branches ? &branches->rows : NULL);
}

/* Also gives the functions' parent the sums of their estimates, if those are wanted. */
static void put_functions(struct buffer *into, const struct profile *profile, bool with_estimates,
			  struct top_row *parent)
{
	static const struct profile nothing;
	CLEANUP(estimates_free)
	struct estimates *estimates = estimates_new(with_estimates ? profile : &nothing);
	AUTO_DICT struct dict estimated = estimates_by_function(estimates);
	AUTO_DICT struct dict functions = hot_functions(profile);
	AUTO_COVERAGE struct coverage coverage = coverage_of(profile);
	AUTO_DICT struct dict branches = hot_branches(&coverage, BY_COUNT, UINT64_MAX);
	AUTO_DICT struct dict lists = DICT_OF(struct branch_list);

	FOR_EACH(const struct hot_branch, branch, &branches) {
		struct branch_ends ends = branch_locate(profile, branch);
		struct site function = site_of_function(profile, &ends.from);
		struct branch_list *list = dict_put(&lists, &function);

		put_branch(&list->rows, profile, branch, &ends,
			   coverage_at(&coverage, &branch->key.from),
			   estimates_at(estimates, &branch->key.from));
	}
	FOR_EACH(const struct hot_function, function, &functions)
		put_function(into, function, dict_get(&lists, &function->key), profile,
			     dict_get(&estimated, &function->key));
	FOR_EACH(struct branch_list, list, &lists)
		buffer_clear(&list->rows);

	set_estimate(parent, estimates->mispredictions, estimates->executions, false);
	parent->figures[FIGURE_LACKS_TRACES] = with_estimates && !estimates_are_known(estimates);
}

static struct top_row row_of_counters(const struct counters *counters, const struct window *window)
{
	const __u64 *count = counters->count;
	struct top_row row = { 0 };

	row.figures[FIGURE_SAMPLES] = count[COUNT_SAMPLES];
	row.figures[FIGURE_BRANCHES] = count[COUNT_BRANCHES];
	row.figures[FIGURE_MISPREDICTED] = count[COUNT_MISPREDICTED];
	row.figures[FIGURE_JUDGED] = count[COUNT_MISPREDICTED] + count[COUNT_PREDICTED];
	if (sampling_config_weighs_time(&window->sampling_config))
		row.figures[FIGURE_CPU_TIME] = counters_weight(counters, &window->sampling_config);
	row.figures[FIGURE_DURATION] = window->duration;
	return row;
}

static char *name_group(const struct process *process)
{
	AUTO_FREE char *container = NULL;

	if (!process->labels[LABEL_CONTAINER])
		return text_printable(process->labels[LABEL_UNIT] ?: "");
	container =
		xasprintf("container %.*s", SHORT_CONTAINER_ID, process->labels[LABEL_CONTAINER]);
	return text_printable(container);
}

/* Each process has estimates of its own, since another may give the same code other data. */
static void put_process(struct buffer *into, const struct profile *profile, struct process *process,
			bool with_estimates, struct top_row *whole)
{
	AUTO_FREE char *name = name_process(process), *group = name_group(process);
	AUTO_FREE char *pid = xasprintf("%d", process->key.pid);
	struct top_row row = row_of_counters(&process->counters, &profile->window);
	AUTO_BUFFER struct buffer functions = { 0 };
	struct profile alone = *profile;
	struct digest id = { 0 };

	/* Rankings only iterate over the processes, so a shallow copy with one process will do. */
	alone.processes.rows = process;
	alone.processes.count = 1;
	put_functions(&functions, &alone, with_estimates, &row);
	if (profile->weight_unit)
		row.figures[FIGURE_BRANCHES] = weighted_count(
			process_weight(process, profile->weight_unit), profile->weight_unit);

	digest_bytes(&id, &process->key, sizeof(process->key));
	row.id = id.low;
	row.texts[TEXT_NAME] = name;
	row.texts[TEXT_DETAIL] = group;
	row.texts[TEXT_KIND] = process_is_sum(process) ? "sum" : pid;
	put_row(into, &row, &functions);
	for (size_t i = FIGURE_ESTIMATED_MISSES; i <= FIGURE_ESTIMATED_RUNS; i++)
		whole->figures[i] += row.figures[i];
	whole->figures[FIGURE_LACKS_TRACES] &= row.figures[FIGURE_LACKS_TRACES];
}

static char *describe_source(const struct profile *profile)
{
	const struct sampling_config *config = &profile->window.sampling_config;
	AUTO_FREE char *rate =
		config->frequency ? xasprintf(" at %" PRIu64 " Hz", config->frequency) : NULL;
	AUTO_FREE char *text =
		xasprintf("%s%s%s%s%s", config->source, rate ?: "",
			  config->looks_ahead ? ", branches by look-ahead" : "",
			  profile->weight_unit ? ", weighted" : "",
			  sampling_config_estimates_time(config) ? ", estimated CPU time" : "");

	return text_printable(text);
}

void top_rows_write(const struct selection *selection, struct buffer *into)
{
	const struct profile *profile = selection->sum;
	AUTO_FREE char *source = describe_source(profile);
	AUTO_BUFFER struct buffer processes = { 0 }, functions = { 0 };
	struct counters totals = profile_totals(profile);
	struct top_row all = row_of_counters(&totals, &profile->window);
	bool with_estimates = profile_needs_estimates(profile);

	all.texts[TEXT_NAME] = "(all processes)";
	all.figures[FIGURE_LACKS_TRACES] = with_estimates;
	if (profile->processes.count > 1) {
		struct top_row together = all;

		put_functions(&functions, profile, with_estimates, &together);
		put_row(&processes, &together, &functions);
	}
	FOR_EACH(struct process, process, &profile->processes)
		put_process(&processes, profile, process, with_estimates, &all);

	all.texts[TEXT_DETAIL] = source;
	all.figures[FIGURE_WEIGHT] = selection->weight;
	put_row(into, &all, &processes);
}
