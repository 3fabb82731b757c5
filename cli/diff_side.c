/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/diff_side.h"

#include "lib/base/parse.h"
#include "lib/base/text.h"

#define RANGE_MARK ".."

static int parse_range(const char *text, struct time_range *result)
{
	const char *mark = strstr(text, RANGE_MARK);
	struct time_range range = { .text = text };
	AUTO_FREE char *since = NULL;
	int r;

	if (!mark || streq(text, RANGE_MARK))
		return fail(-EINVAL,
			    "'%s' is neither a range of time such as 2h..1h or 1h.., nor a filter "
			    "such as host=web1",
			    text);

	since = must(strndup(text, mark - text));
	mark += strlen(RANGE_MARK);
	r = *since ? parse_time(since, &range.since) : 0;
	if (r < 0)
		return r;
	r = *mark ? parse_time(mark, &range.until) : 0;
	if (r < 0)
		return r;
	if (range.until && range.since >= range.until)
		return fail(-EINVAL, "'%s' does not end later than it begins", text);

	*result = range;
	return 0;
}

int side_choice_parse(const char *text, void *field)
{
	struct side_choice *choice = field;

	if (!strchr(text, '='))
		return parse_range(text, &choice->range);
	if (choice->filter_count == MAX_SIDE_FILTERS)
		return fail(-EINVAL, "a side can have %d filters", MAX_SIDE_FILTERS);
	choice->filters[choice->filter_count++] = text;
	return 0;
}

/* Times are not among the keys, since a side has its range for them. */
static const struct option_spec *find_key(const struct option_spec *specs, const char *filter)
{
	for (; specs->name; specs++)
		if (specs->type != OPTION_TIME && *(startswith(filter, specs->name) ?: "") == '=')
			return specs;
	return NULL;
}

static int refuse_key(const char *filter)
{
	const struct option_spec *const tables[] = { filter_options, scope_options };
	AUTO_FREE char *keys = NULL;

	for (size_t i = 0; i < LENGTH(tables); i++)
		for (const struct option_spec *spec = tables[i]; spec->name; spec++)
			if (spec->type != OPTION_TIME)
				text_extend(&keys, ", ", xstrdup(spec->name));
	return fail(-EINVAL, "'%s' is not a filter; the keys are %s", filter, keys);
}

static int apply_filter(const char *filter, struct input *input)
{
	const struct option_spec *of_process = find_key(filter_options, filter);
	const struct option_spec *of_machine = find_key(scope_options, filter);
	const char *value = strchr(filter, '=') + 1;
	int r;

	if (!of_process && !of_machine)
		return refuse_key(filter);
	r = of_process ? option_set(of_process, &input->filter, value)
		       : option_set(of_machine, &input->scope, value);
	return r < 0 ? fail(r, "%s: %s", filter, error_text(r)) : 0;
}

int side_choice_apply(const struct side_choice *choice, struct input *input)
{
	if (choice->file)
		fill_text(input->file, sizeof(input->file), choice->file);

	/* Hosts would otherwise be added to those of both sides. */
	for (size_t i = 0; i < choice->filter_count; i++)
		if (startswith(choice->filters[i], "host="))
			input->scope.hosts = (struct fleet_list){ 0 };

	for (size_t i = 0; i < choice->filter_count; i++) {
		int r = apply_filter(choice->filters[i], input);

		if (r < 0)
			return r;
	}
	return 0;
}

char *side_choice_label(const struct side_choice *choice)
{
	char *label = xstrdup(choice->file);

	if (choice->range.text)
		text_extend(&label, " ", xstrdup(choice->range.text));
	for (size_t i = 0; i < choice->filter_count; i++)
		text_extend(&label, " ", xstrdup(choice->filters[i]));
	return label;
}

static bool has_filter(const struct side_choice *choice, const char *filter)
{
	for (size_t i = 0; i < choice->filter_count; i++)
		if (streq(choice->filters[i], filter))
			return true;
	return false;
}

/* Whether one side has a filter with a key from the table, which the other lacks. */
static bool differ_in(const struct option_spec *specs, const struct side_choice *a,
		      const struct side_choice *b)
{
	for (size_t i = 0; i < a->filter_count + b->filter_count; i++) {
		const char *filter =
			i < a->filter_count ? a->filters[i] : b->filters[i - a->filter_count];

		if (find_key(specs, filter) && has_filter(a, filter) != has_filter(b, filter))
			return true;
	}
	return false;
}

bool side_choices_pick_alike(const struct side_choice *a, const struct side_choice *b)
{
	return !differ_in(filter_options, a, b);
}

bool side_choices_filter_alike(const struct side_choice *a, const struct side_choice *b)
{
	return !differ_in(filter_options, a, b) && !differ_in(scope_options, a, b);
}
