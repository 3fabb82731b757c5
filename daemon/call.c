/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/call.h"

#include "daemon/daemon.h"
#include "daemon/methods.h"
#include "lib/analysis/hot.h"
#include "lib/base/parse.h"

#define DEFAULT_LIMIT 20
#define MAX_LIMIT 10000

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

static bool is_flag(json *value)
{
	return !value || json_object_is_type(value, json_type_boolean);
}

/* What is wrong with the request's form, or NULL. */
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

/* The filter's options are the parameters, with _ for -. A null is as good as none. */
static bool take_parameter(struct call *call, const char *name, json *value)
{
	bool is_text = json_object_is_type(value, json_type_string);
	const char *text = json_object_get_string(value);

	if (value && !is_text && !json_object_is_type(value, json_type_int))
		return false;
	if (is_text && strlen(text) != (size_t)json_object_get_string_len(value))
		return false;
	if (call->method->ranks && same_text(name, "limit"))
		return !value || parse_number(text, 1, MAX_LIMIT, &call->limit) == 0;
	if (call->method->ranks && same_text(name, "order"))
		return !value || (call->order = parse_choice(text, branch_order_names)) >= 0;

	for (const struct option_spec *spec = filter_options; spec->name; spec++) {
		AUTO_FREE char *key = copy_text(spec->name);

		for (char *dash = key; (dash = strchr(dash, '-'));)
			*dash = '_';
		if (same_text(key, name))
			return !value || option_set(spec, &call->filter, text) == 0;
	}
	return false;
}

static bool take_query(struct call *call, json *parameters)
{
	memset(&call->filter, 0, sizeof(call->filter));
	call->limit = DEFAULT_LIMIT;
	call->order = BY_COUNT;

	json_object_object_foreach(parameters, name, value) {
		if (!take_parameter(call, name, value)) {
			call_fail(call, ERROR_INVALID_PARAMETER, "parameter", name);
			return false;
		}
	}

	if (!call->peer.privileged) {
		call->viewer.owner = call->peer.owner;
		memcpy(call->viewer.boot_id, call->daemon->boot_id, sizeof(call->viewer.boot_id));
		call->filter.viewer = &call->viewer;
	}
	return !call->oneway;
}

bool call_take(struct call *call, const char *bytes, size_t size)
{
	AUTO_JSON json *request = frame_parse(bytes, size);
	const char *fault = fault_of(request);
	json *parameters;

	call->oneway = !fault && json_object_get_boolean(json_get(request, "oneway"));
	call->more = !fault && json_object_get_boolean(json_get(request, "more"));
	if (fault) {
		call_fail(call, ERROR_BAD_REQUEST, "reason", fault);
		return false;
	}

	call->method = method_find(call, json_get_text(request, "method"));
	if (!call->method)
		return false;

	parameters = json_get(request, "parameters") ?: json_set(request, "parameters", json_new());
	if (call->method->query)
		return take_query(call, parameters);
	call->method->answer(call, parameters);
	return false;
}
