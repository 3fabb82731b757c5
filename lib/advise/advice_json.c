/* SPDX-License-Identifier: BSD-2-Clause */
/* Advice as JSON, for the command, the socket and the HTML page. See docs/advise.md. */
#include "lib/advise/advice.h"
#include "lib/analysis/names.h"
#include "lib/json/objects.h"

/* A cost on a whole machine can be far below the thousandths that json_set_real keeps. */
static void set_real(json *object, const char *key, double number)
{
	AUTO_FREE char *text = xasprintf("%.4g", number);

	json_set(object, key, json_object_new_double_s(number, text));
}

static void set_figure(json *object, const char *key, double figure)
{
	if (figure > 0)
		set_real(object, key, figure);
}

static void add_layout(json *object, const struct layout *layout)
{
	set_real(object, "share", layout->share);
	set_real(object, "taken_saved", layout->taken_saved);
	json_set_number(object, "hot_bytes", layout->hot_bytes);
	json_set_number(object, "hot_pages", layout->hot_pages);
	json_set_number(object, "packed_pages", layout->packed_pages);
	if (layout->examined)
		json_set(object, "optimizable", json_object_new_boolean(layout->optimizable));
	json_set_text(object, "obstacle", layout->obstacle);
}

static void add_figures(json *object, const struct advice *advice, const struct finding *finding)
{
	json *estimated = json_set(object, "estimated", json_new_list());

	json_append(estimated, json_new_text("cost"));
	if (finding->rate_is_estimated)
		json_append(estimated, json_new_text("misprediction_rate"));
	set_figure(object, "misprediction_rate", finding->misprediction_rate);
	set_figure(object, "taken_rate", finding->taken_rate);
	set_figure(object, "trips", finding->trips);
	json_set_nonzero(object, "targets", finding->targets);
	set_figure(object, "target_share", finding->target_share);
	set_figure(object, "callee_bytes", finding->callee_bytes);
	if (finding->entry) {
		struct location callee =
			branch_locate(advice->code_index->profile, finding->entry).to;

		json_set(object, "callee", json_of_place(&callee));
	}
	if (finding->caller) {
		struct location caller = advice_locate(advice, finding->caller).from;

		json_set(object, "caller", json_of_place(&caller));
	}
	if (finding->layout)
		add_layout(object, finding->layout);
	else
		json_set_number(object, "instructions", finding->instructions);
}

static json *json_of_finding(const struct advice *advice, const struct finding *finding)
{
	struct location at = advice_locate(advice, finding->branch).from;
	json *object = json_new();

	json_set_text(object, "kind", finding_kinds[finding->kind].name);
	json_set(object, "function", json_take_text(name_symbol(&at) ?: name_function(&at)));
	json_set(object, "at", json_of_place(&at));
	set_real(object, "cost", finding->cost);
	json_set_text(object, "evidence", finding->evidence);
	json_set_text(object, "advice", finding->advice);
	json_set_text(object, "source_line", finding->source_line);
	add_figures(object, advice, finding);
	return object;
}

static json *json_of_layout(const struct advice *advice, const struct layout *layout)
{
	const struct binary *binary =
		branch_locate(advice->code_index->profile, layout->branch).from.binary;
	json *object = json_new();

	json_set_text(object, "file", binary->path);
	json_set_text(object, "build_id", binary->build_id);
	set_real(object, "cost", layout->cost);
	add_layout(object, layout);
	return object;
}

json *json_of_advice(const struct advice *advice)
{
	json *document = json_new(), *list = json_set(document, "findings", json_new_list());

	FOR_EACH(const struct finding, finding, &advice->findings)
		json_append(list, json_of_finding(advice, finding));
	json_set_nonzero(document, "more", advice->more);

	list = json_set(document, "binaries", json_new_list());
	FOR_EACH(const struct layout, layout, &advice->layouts)
		json_append(list, json_of_layout(advice, layout));

	json_set_number(document, "samples", advice->code_index->samples_taken);
	set_figure(document, "min_cost", advice->min_cost);
	json_set_text(document, "mispredictions", advice->mispredictions);
	if (advice->mispredictions)
		set_real(document, "misprediction_cost", advice->misprediction_cost);
	json_set(document, "notes", json_object_get(advice->notes));
	return document;
}
