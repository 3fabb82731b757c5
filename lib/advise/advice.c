/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathers the finders' candidates, joins those that one change would mend, and keeps the costly. */
#include <math.h>

#include "lib/advise/finders.h"
#include "lib/analysis/names.h"
#include "lib/base/text.h"
#include "lib/optimize/bolt_support.h"

/* A cost that stands for fewer samples than this is chance. */
#define MIN_SAMPLES_OF_FINDING 10

/* With fewer samples than this, even a costly problem could go unseen. */
#define MIN_SAMPLES_OF_ADVICE 100

/* A finding may be the sum of many instructions, each this much cheaper than the least cost. */
#define MAX_PARTS 20

/* A layout that saves less than both of these is as good as an optimizer's, for all we can tell. */
#define MIN_TAKEN_SAVED 0.1
#define MIN_PAGES_SAVED 8

/* A note says so if this share of the samples, or of the branches, could not be looked at. */
#define NOTABLE_SHARE 0.1

#define MAX_FINDINGS 1000

const struct described finding_kinds[FINDING_KIND_COUNT] = {
	[FINDING_UNPREDICTABLE_BRANCH] = { "unpredictable_branch", "Unpredictable branch" },
	[FINDING_UNPREDICTABLE_TARGET] = { "unpredictable_target", "Unpredictable target" },
	[FINDING_SHORT_LOOP] = { "short_loop", "Short loop with an unpredictable exit" },
	[FINDING_SINGLE_TARGET] = { "single_target", "Indirect call with one target" },
	[FINDING_SMALL_CALLEE] = { "small_callee", "Hot call to a tiny function" },
	[FINDING_PLT_CALL] = { "plt_call", "Hot call through the PLT" },
	[FINDING_LAYOUT] = { "layout", "Poor layout" },
};

static int parse_percent(const char *text, void *field)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || (*end && !streq(end, "%")) || !(percent > 0 && percent <= 100))
		return fail(-EINVAL, "'%s' is no percentage above 0 and up to 100", text);
	*(double *)field = percent / 100;
	return 0;
}

const struct option_spec advice_options[] = {
	{ "limit", "N", "findings to show", OPTION_NUMBER, offsetof(struct advice_settings, limit),
	  "10", 1, MAX_FINDINGS, .letter = 'n' },
	{ "min-percent", "P", "leave out findings that cost less of the CPU time", OPTION_CUSTOM,
	  offsetof(struct advice_settings, min_cost), "1", .parse = parse_percent },
	{ 0 },
};

struct branch_ends advice_locate(const struct advice *advice, const struct hot_branch *branch)
{
	struct branch_ends ends = branch_locate(advice->code_index->profile, branch);

	ends.from = code_reader_resolve(advice->code_index->reader, &ends.from);
	return ends;
}

static int costliest_first(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return (a->cost < b->cost) - (a->cost > b->cost)
		       ?: compare_sites(&a->branch->key.from, &b->branch->key.from)
		       ?: compare_numbers(a->kind, b->kind);
}

/* Gives a branch's line of source to free, or NULL if that is missing or may have moved. */
static char *read_source_line(const struct advice *advice, const struct hot_branch *branch)
{
	const struct code_index *code_index = advice->code_index;
	const struct binary *binary = branch_locate(code_index->profile, branch).from.binary;
	struct location at = advice_locate(advice, branch).from;
	const struct position *position = location_position(&at);
	const struct source_file *file;
	AUTO_FREE char *line = NULL;

	if (!advice->sources || !position || !position->frames->file)
		return NULL;
	file = source_cache_read(advice->sources, position->frames->file,
				 code_reader_files(code_index->reader, binary)->debug);
	line = file->newer ? NULL : source_file_line(file, position->frames->line);
	return line ? xstrdup(line + strspn(line, " ")) : NULL;
}

/* Whoever lacks a library's source can change only how it is called. */
static void blame_callers(const struct cost_model *model, const struct advice *advice,
			  struct dict *candidates)
{
	AUTO_FREE const struct hot_branch **callers = find_foreign_callers(model);

	FOR_EACH(struct finding, candidate, candidates) {
		const struct hot_branch *caller =
			callers[model->function_of[source_point(model, candidate->branch)]];
		AUTO_FREE char *line = caller ? read_source_line(advice, candidate->branch) : NULL;

		candidate->caller = line ? NULL : caller;
	}
}

/* Adds the copies of a source line, such as an unrolled loop has, within one function. */
static void digest_line(const struct advice *advice, const struct finding *finding,
			struct digest *cause)
{
	struct location at = advice_locate(advice, finding->branch).from;
	const struct position *position = location_position(&at);
	struct site function = site_of_function(advice->code_index->profile, &at);

	if (!position || !position->frames->line || !position->frames->file) {
		digest_bytes(cause, &finding->branch->key.from, sizeof(struct site));
		return;
	}
	digest_bytes(cause, &function, sizeof(function));
	digest_text(cause, position->frames->file);
	digest_bytes(cause, &position->frames->line, sizeof(position->frames->line));
}

/* Findings with the same cause are mended by the same change. */
static struct digest cause_of(const struct cost_model *model, const struct advice *advice,
			      const struct finding *finding)
{
	bool conditional = finding->kind == FINDING_UNPREDICTABLE_BRANCH ||
			   finding->kind == FINDING_SHORT_LOOP;
	struct digest cause = digest_of(conditional ? "" : finding_kinds[finding->kind].name);
	const struct hot_branch *branch = finding->branch;

	if (finding->caller)
		digest_bytes(&cause, &finding->caller->key, sizeof(finding->caller->key));
	else if (finding->kind == FINDING_SMALL_CALLEE || finding->kind == FINDING_PLT_CALL)
		digest_bytes(&cause, &branch->key.to, sizeof(branch->key.to));
	else if (finding->kind == FINDING_UNPREDICTABLE_TARGET && is_jump(branch->type))
		/* A threaded interpreter has a copy of its dispatch at the end of each handler. */
		digest_bytes(&cause, &model->function_of[source_point(model, branch)],
			     sizeof(*model->function_of));
	else
		digest_line(advice, finding, &cause);
	return cause;
}

static struct dict join_findings(const struct cost_model *model, const struct advice *advice,
				 struct dict *candidates, double floor)
{
	AUTO_DICT struct dict causes = DICT_OF(struct { struct digest key; });
	struct dict findings = LIST_OF(struct finding);

	dict_sort(candidates, costliest_first);
	FOR_EACH(const struct finding, candidate, candidates) {
		struct finding *finding;
		struct digest cause;
		uint32_t number;

		if (candidate->cost < floor)
			break;
		cause = cause_of(model, advice, candidate);
		number = dict_add(&causes, &cause);
		if (number == findings.count) {
			*(struct finding *)dict_append(&findings) = *candidate;
			continue;
		}
		finding = dict_row(&findings, number);
		finding->cost = fmin(finding->cost + candidate->cost, 1);
		finding->instructions++;
	}
	return findings;
}

static void examine_binary(const struct advice *advice, struct layout *layout)
{
	const struct code_index *code_index = advice->code_index;
	const struct binary_files *files = code_reader_files(
		code_index->reader, branch_locate(code_index->profile, layout->branch).from.binary);
	enum bolt_support support;

	if (!files->code)
		return;
	support = bolt_support_of(files);
	layout->examined = true;
	layout->optimizable = support == BOLT_FULL || support == BOLT_WITHOUT_RELOCATIONS;
	layout->obstacle = support == BOLT_FULL ? NULL : bolt_support_text(support);
}

static void add_layouts(const struct cost_model *model, struct advice *advice, uint64_t limit)
{
	advice->layouts = find_layouts(model);
	advice->layouts.count = min(advice->layouts.count, limit);
	FOR_EACH(struct layout, layout, &advice->layouts) {
		examine_binary(advice, layout);
		if (layout->taken_saved < MIN_TAKEN_SAVED &&
		    layout->hot_pages < layout->packed_pages + MIN_PAGES_SAVED)
			continue;
		*(struct finding *)dict_append(&advice->findings) =
			(struct finding){ FINDING_LAYOUT, layout->cost, layout->branch, 1,
					  .layout = layout };
	}
}

static bool is_costly(void *finding, void *advice)
{
	return ((struct finding *)finding)->cost >= ((struct advice *)advice)->min_cost;
}

static void add_note(struct advice *advice, char *note)
{
	json_append(advice->notes, json_take_text(note));
}

static double time_without_branches(const struct cost_model *model)
{
	double time = 0;

	FOR_EACH(const struct function_cost, function, &model->functions)
		time += function->taken > 0 ? 0 : function->time;
	return time;
}

/* The share of the branches' runs whose mispredictions are too thin to go by. */
static double thin_share(const struct estimates *estimates)
{
	double thin = 0;

	if (!estimates_are_known(estimates))
		return 1;
	FOR_EACH(const struct estimated_branch, branch, &estimates->branches)
		thin += branch->thin ? branch->executions : 0;
	return thin / fmax(estimates->executions, 1);
}

static void note_undecided(const struct estimates *estimates, struct advice *advice)
{
	double share = undecided_share(estimates->profile, &estimates->undecided);
	AUTO_FREE char *name = NULL;
	struct location at;

	if (share < NOTABLY_UNDECIDED)
		return;
	at = undecided_location(estimates->profile, dict_row(&estimates->undecided, 0));
	at = code_reader_resolve(advice->code_index->reader, &at);
	name = name_source(&at);
	add_note(advice, xasprintf("%s of the traces ended at a branch that look-ahead could not "
				   "work out, most often in %s. It may be unpredictable too.",
				   PERCENT(share), name));
}

static void note_gaps(const struct cost_model *model, struct advice *advice)
{
	const struct code_estimates *estimates = model->code_index->estimates;
	AUTO_FREE char *shortage = estimates ? estimates_shortage(estimates->branches) : NULL;
	double unseen = time_without_branches(model);

	if (shortage && thin_share(estimates->branches) >= NOTABLE_SHARE)
		add_note(advice, TAKE(shortage));
	else if (!advice->mispredictions)
		add_note(advice, xstrdup("Mispredictions are left out: the branch records do not "
					 "report them."));
	if (estimates)
		note_undecided(estimates->branches, advice);
	if (!code_index_has(model->code_index, HAS_RANGES))
		add_note(advice, xstrdup("Loops, calls and layout are left out: they need records "
					 "of every branch."));
	if (model->basis == TIME_MODELLED)
		add_note(advice,
			 xstrdup("The samples do not stand for CPU time, so costs come from "
				 "a model alone. Sample by cycles or cpu-clock for better "
				 "ones."));
	if (unseen >= NOTABLE_SHARE)
		add_note(advice,
			 xasprintf("%s of the CPU time is in code of which no branch was "
				   "seen%s.",
				   PERCENT(unseen),
				   model->code_index->profile->window.sampling_config.looks_ahead
					   ? ", such as the kernel's"
					   : ""));
}

static void find_all(const struct cost_model *model, struct advice *advice, uint64_t limit)
{
	AUTO_DICT struct dict candidates = LIST_OF(struct finding);
	bool has_ranges = code_index_has(model->code_index, HAS_RANGES);
	double floor = advice->min_cost / MAX_PARTS;

	FOR_EACH(const struct branch_cost, branch, &model->branches)
		advice->misprediction_cost +=
			branch->unpredictable ? misprediction_time(model, branch) : 0;
	find_unpredictable(model, floor, &candidates);
	blame_callers(model, advice, &candidates);
	if (has_ranges)
		find_costly_calls(model, &candidates);
	advice->findings = join_findings(model, advice, &candidates, floor);
	if (has_ranges)
		add_layouts(model, advice, limit);

	dict_filter(&advice->findings, is_costly, advice);
	dict_sort(&advice->findings, costliest_first);
	advice->more = advice->findings.count - min(advice->findings.count, limit);
	advice->findings.count -= advice->more;
}

/* Gives why the profile allows no advice, to free; or NULL if it does. */
static char *why_no_advice(const struct code_index *code_index)
{
	if (code_index->samples_taken < MIN_SAMPLES_OF_ADVICE)
		return xasprintf("It takes %d samples or more. Record for longer, or select more.",
				 MIN_SAMPLES_OF_ADVICE);
	if (!code_index_has(code_index, HAS_BRANCHES))
		return xstrdup("The samples hold call stacks only. 'brprof doctor' shows which "
			       "sources give branches.");
	if (code_index->profile->window.sampling_config.mode != MODE_HISTORY)
		return xstrdup("It takes ordinary branch records, and these are call stacks or "
			       "snapshots.");
	return NULL;
}

struct advice advise(const struct selection *selection, struct code_index *code_index,
		     struct source_cache *sources, const struct advice_settings *settings)
{
	AUTO_COST_MODEL struct cost_model model = { 0 };
	struct advice advice = { code_index, sources, .notes = json_new_list() };
	char *refusal = why_no_advice(code_index);

	if (refusal) {
		add_note(&advice, refusal);
		return advice;
	}

	code_index_estimate(code_index);
	model = cost_model_of(selection, code_index);
	advice.conclusive = true;
	advice.min_cost = fmax(settings->min_cost,
			       MIN_SAMPLES_OF_FINDING / (double)code_index->samples_taken);
	advice.mispredictions = code_index_has(code_index, HAS_PREDICTIONS) ? "measured"
				: code_index_has(code_index, HAS_ESTIMATES) ? "estimated"
									    : NULL;
	note_gaps(&model, &advice);
	find_all(&model, &advice, settings->limit);

	FOR_EACH(struct finding, finding, &advice.findings) {
		if (!finding->layout)
			finding->source_line =
				read_source_line(&advice, finding->caller ?: finding->branch);
		describe_finding(&advice, finding);
	}
	return advice;
}

void advice_clear(struct advice *advice)
{
	FOR_EACH(struct finding, finding, &advice->findings) {
		free(finding->evidence);
		free(finding->advice);
		free(finding->source_line);
	}
	dict_clear(&advice->findings);
	dict_clear(&advice->layouts);
	json_object_put(TAKE(advice->notes));
}
