/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/varlink/call.h"

#include "lib/analysis/hot.h"
#include "lib/store/timeline.h"

#define MAX_LIMIT 10000
#define MAX_SERIES 100

void call_reply(struct call *call, json *parameters, bool continues)
{
	AUTO_JSON json *reply = json_new();

	json_set(reply, "parameters", parameters);
	json_set_flag(reply, "continues", continues);
	if (!call->oneway)
		frame_put(&call->out, TAKE(reply), call->terminator);
}

void call_fail(struct call *call, const char *error, const char *key, const char *value)
{
	AUTO_JSON json *reply = json_new();
	json *parameters;

	json_set_text(reply, "error", error);
	parameters = json_set(reply, "parameters", json_new());
	if (key)
		json_set(parameters, key, json_new_text(value));
	if (!call->oneway)
		frame_put(&call->out, TAKE(reply), call->terminator);
}

void call_fail_with(struct call *call, int error)
{
	call_fail(call, error == -EBUSY ? ERROR_BUSY : ERROR_FAILED, "reason", error_text(error));
}

static bool is_flag(json *value)
{
	return !value || json_object_is_type(value, json_type_boolean);
}

/* Returns what is wrong with the request's form, or NULL. */
static const char *fault_of(json *request)
{
	json *parameters = json_get(request, "parameters");

	if (!request)
		return "the request is not one JSON object";
	if (!json_get_text(request, "method"))
		return "the request has no \"method\" string";
	if (parameters && !json_object_is_type(parameters, json_type_object))
		return "\"parameters\" is not an object";
	if (!is_flag(json_get(request, "more")) || !is_flag(json_get(request, "oneway")))
		return "\"more\" and \"oneway\" must be true or false";
	return NULL;
}

static bool names_option(const char *parameter, const char *option)
{
	while (*option && *parameter == (*option == '-' ? '_' : *option))
		parameter++, option++;
	return !*parameter && !*option;
}

/* A parameter whose value is null counts as absent. */
static bool take_parameter(const struct option_group *groups, const char *name, json *value)
{
	const char *text = json_object_get_string(value);

	if (json_object_is_type(value, json_type_object) ||
	    json_object_is_type(value, json_type_array))
		return false;
	if (json_object_is_type(value, json_type_string) &&
	    strlen(text) != (size_t)json_object_get_string_len(value))
		return false;

	for (; groups->specs; groups++)
		for (const struct option_spec *spec = groups->specs; spec->name; spec++)
			if (names_option(name, spec->name))
				return !value ||
				       ((spec->type == OPTION_FLAG ||
					 !json_object_is_type(value, json_type_boolean)) &&
					option_set(spec, groups->settings, text) == 0);
	return false;
}

bool call_take_parameters(struct call *call, json *parameters, const struct option_group *groups)
{
	json_object_object_foreach(parameters, name, value) {
		if (!take_parameter(groups, name, value)) {
			call_fail(call, ERROR_INVALID_PARAMETER, "parameter", name);
			return false;
		}
	}
	return true;
}

static const struct option_spec ranking_parameters[] = {
	{ "limit", .type = OPTION_NUMBER, offsetof(struct query, limit), "20", 1, MAX_LIMIT },
	{ "order", .type = OPTION_CHOICE, offsetof(struct query, order), "count",
	  .choices = branch_order_names },
	{ 0 },
};

static const struct option_spec download_parameters[] = {
	{ "summed", .type = OPTION_FLAG, offsetof(struct query, summed), "no" },
	{ 0 },
};

static const struct option_spec timeline_parameters[] = {
	{ "limit", .type = OPTION_NUMBER, offsetof(struct query, limit), "20", 1, MAX_SERIES },
	{ "by", .type = OPTION_CHOICE, offsetof(struct query, by), "program",
	  .choices = timeline_key_names },
	{ 0 },
};

static const struct option_spec *const own_parameters[] = {
	[QUERY_HOT_BRANCHES] = ranking_parameters,
	[QUERY_DOWNLOAD] = download_parameters,
	[QUERY_TIMELINE] = timeline_parameters,
	[QUERY_ADVICE] = advice_options,
};

static bool take_query(struct call *call, enum query_kind kind, json *parameters)
{
	struct query *query = &call->query;
	const struct option_group groups[] = {
		{ .specs = filter_options, .settings = &query->filter },
		{ .specs = own_parameters[kind],
		  .settings = kind == QUERY_ADVICE ? (void *)&query->advice : query },
		{ .specs = kind == QUERY_DOWNLOAD ? detail_options : NULL,
		  .settings = &query->filter.detail },
		{ 0 },
	};

	query->kind = kind;
	query->in_pieces = call->more;
	memset(&query->filter, 0, sizeof(query->filter));
	options_reset(groups);
	if (!call_take_parameters(call, parameters, groups))
		return false;

	/* Refuse less detail for unsummed windows: they can be merged, so need all their counts. */
	if (kind == QUERY_DOWNLOAD && !query->summed && !detail_is_whole(&query->filter.detail)) {
		call_fail(call, ERROR_INVALID_PARAMETER, "parameter", "summed");
		return false;
	}
	return !call->oneway;
}

bool call_take(struct call *call, method_finder *find, const char *bytes, size_t size)
{
	AUTO_JSON json *request = frame_parse(bytes, size);
	const char *fault = fault_of(request);
	const struct method *method;
	json *parameters;

	call->oneway = !fault && json_object_get_boolean(json_get(request, "oneway"));
	call->more = !fault && json_object_get_boolean(json_get(request, "more"));
	if (fault) {
		call_fail(call, ERROR_BAD_REQUEST, "reason", fault);
		return false;
	}

	method = find(call, json_get_text(request, "method"));
	if (!method)
		return false;

	parameters = json_get(request, "parameters") ?: json_set(request, "parameters", json_new());
	if (!method->answer)
		return take_query(call, method->query, parameters);
	method->answer(call, parameters);
	return false;
}
