/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/omissions.h"

#include "lib/report/summary.h"

static void add(json *list, const char *what, const char *why)
{
	json_append(list, json_take_text(xasprintf("%s, as %s", what, why)));
}

static void add_measurements(json *list, const struct sampling_config *config, unsigned int missing)
{
	const char *what = !(missing & HAS_CYCLES)        ? "mispredictions"
			   : !(missing & HAS_PREDICTIONS) ? "cycles"
							  : "mispredictions and cycles";

	add(list, what,
	    config->predicted ? "only branch hardware measures them"
			      : "the branch records do not report them");
}

static const char *why_no_ranges(const struct sampling_config *config)
{
	if (config->mode == MODE_CALL_STACK)
		return "the records hold call stacks, not a history of branches";
	if (*config->filter && !strstr(config->filter, "any,") && !streq(config->filter, "any"))
		return "they need every branch, and the branch filter kept only some";
	return "no two successive branches were recorded in one known mapping";
}

json *json_of_omissions(const struct code_index *code_index, unsigned int wanted)
{
	const struct sampling_config *config = &code_index->profile->window.sampling_config;
	unsigned int missing = wanted & ~code_index->features;
	json *list = json_new_list();

	if (missing && !code_index_has(code_index, HAS_BRANCHES)) {
		add(list, "all about branches", "the samples hold call stacks only");
		return list;
	}
	if (missing & (HAS_PREDICTIONS | HAS_CYCLES))
		add_measurements(list, config, missing);
	if (missing & HAS_RANGES)
		add(list, "not-taken counts, blocks and loops", why_no_ranges(config));
	if (missing & HAS_CALLERS)
		add(list, "callers", "none were recorded");
	return list;
}

void print_omissions(FILE *out, json *list)
{
	for (size_t i = 0; i < json_object_array_length(list); i++)
		print_field(out, i ? "" : "Left out", "%s",
			    json_object_get_string(json_object_array_get_idx(list, i)));
}

unsigned int view_wants(const struct view_spec *view)
{
	unsigned int wanted = view->needs;

	for (const struct view_column *column = view->columns; column->field; column++)
		wanted |= fields[column->field].needs;
	return wanted;
}
