/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/varlink/methods.h"

#include "lib/base/version.h"
#include "lib/json/objects.h"

EMBED_TEXT(own_description, "daemon/varlink/io.brprof.varlink");
EMBED_TEXT(service_description, "daemon/varlink/org.varlink.service.varlink");

static const struct {
	const char *name;
	const char *description;
} interfaces[] = {
	{ "io.brprof", own_description },
	{ "org.varlink.service", service_description },
};

static bool has_no_parameters(struct call *call, json *parameters)
{
	return call_take_parameters(call, parameters, &(struct option_group){ 0 });
}

static void get_info(struct call *call, json *parameters)
{
	json *info, *names;

	if (!has_no_parameters(call, parameters))
		return;

	info = json_new();
	json_set_text(info, "vendor", "brprof");
	json_set_text(info, "product", "brprofd");
	json_set_text(info, "version", brprof_version);
	json_set(info, "url", json_new_text(""));
	names = json_set(info, "interfaces", json_new_list());
	for (size_t i = 0; i < LENGTH(interfaces); i++)
		json_append(names, json_new_text(interfaces[i].name));
	call_reply(call, info, false);
}

static const char *description_of(const char *name)
{
	for (size_t i = 0; i < LENGTH(interfaces); i++)
		if (streq(name, interfaces[i].name))
			return interfaces[i].description;
	return NULL;
}

static void get_description(struct call *call, json *parameters)
{
	const char *name = json_get_text(parameters, "interface");
	json *reply;

	if (!name) {
		call_fail(call, ERROR_INVALID_PARAMETER, "parameter", "interface");
	} else if (!description_of(name)) {
		call_fail(call, "org.varlink.service.InterfaceNotFound", "interface", name);
	} else {
		reply = json_new();
		json_set_text(reply, "description", description_of(name));
		call_reply(call, reply, false);
	}
}

/* Wakes the connection after the last reply of a pending call. */
static void finish(struct call *call)
{
	call->pending = false;
	call->answered(call);
}

static void on_exclusions(json *list, void *context)
{
	struct call *call = context;

	json_set(call->unsent_status, "exclusions", list);
	call_reply(call, TAKE(call->unsent_status), false);
	finish(call);
}

static void get_status(struct call *call, json *parameters)
{
	struct backend *backend = call->backend;
	const struct exclusion_settings *excluded = backend->exclusions->excluded;
	bool privileged = call->peer.privileged;
	struct status status;

	if (!has_no_parameters(call, parameters))
		return;

	sampler_refresh(backend->sampler);
	status = status_take(backend->status);
	if (!privileged || !status.live || excluded->cgroups.count + excluded->units.count == 0) {
		call_reply(call, json_of_status(&status, privileged), false);
		return;
	}

	call->unsent_status = json_of_status(&status, privileged);
	call->pending = true;
	exclusion_status_ask(backend->exclusions, on_exclusions, call);
}

static json *describe_capture(const struct collector *collector)
{
	json *reply = json_new();

	json_add_sampling_config(reply, collector_window(collector));
	json_set_text(reply, "warning", collector_plan(collector)->warning);
	return reply;
}

static void on_capture_failed(int error, void *call)
{
	call_fail_with(call, error);
	finish(call);
}

static void on_capture_started(const struct collector *collector, void *context)
{
	struct call *call = context;

	if (!call->more)
		return;
	call_reply(call, describe_capture(collector), true);
	call->answered(call);
}

static void on_capture_ended(const struct collector *collector, const char *why,
			     const struct counters *counters, void *call)
{
	json *reply = describe_capture(collector);

	json_set_text(reply, "ended", why);
	json_set(reply, "totals", json_of_totals(counters, NULL));
	call_reply(call, reply, false);
	finish(call);
}

static const struct capture_listener capture_listener = {
	.failed = on_capture_failed,
	.started = on_capture_started,
	.ended = on_capture_ended,
};

static bool is_allowed(struct call *call, bool needs_root)
{
	bool allowed = needs_root ? call->peer.owner.uid == 0 : call->peer.privileged;

	if (!allowed)
		call_fail(call, ERROR_PERMISSION_DENIED, NULL, NULL);
	return allowed;
}

static void begin_capture(struct call *call, json *parameters)
{
	AUTO_FREE struct capture_request *request = NEW(struct capture_request);
	struct sampling *sampling = &request->collector.sampling;
	const struct option_group groups[] = {
		{ .specs = capture_options, .settings = request },
		{ .specs = sampling_options, .settings = sampling },
		{ .specs = counting_options, .settings = sampling },
		{ 0 },
	};
	int r;

	options_reset(groups);
	sampling->memory = CAPTURE_MEMORY;
	if (!is_allowed(call, false) || !call_take_parameters(call, parameters, groups) ||
	    !is_allowed(call, *sampling->at))
		return;

	request->uid = call->peer.owner.uid;
	request->listener = &capture_listener;
	request->context = call;
	r = captures_begin(call->backend->sampler->captures, request);
	call->pending = r >= 0;
	if (r < 0)
		call_fail_with(call, r);
}

static const struct option_spec pause_parameters[] = {
	{ "duration", .type = OPTION_DURATION, .high = DAY },
	{ 0 },
};

static void pause_sampling(struct call *call, json *parameters)
{
	uint64_t duration = UINT64_MAX;
	const struct option_group groups[] = { { .specs = pause_parameters, .settings = &duration },
					       { 0 } };

	if (!is_allowed(call, false) || !call_take_parameters(call, parameters, groups))
		return;
	if (duration == UINT64_MAX) {
		call_fail(call, ERROR_INVALID_PARAMETER, "parameter", "duration");
		return;
	}

	captures_pause(call->backend->sampler->captures, duration);
	call_reply(call, json_new(), false);
}

void method_cancel(struct call *call)
{
	queries_cancel(call->backend->queries, &call->query);
	captures_cancel(call->backend->sampler->captures, call);
	exclusion_status_cancel(call->backend->exclusions, call);
	json_object_put(TAKE(call->unsent_status));
}

static const struct method methods[] = {
	{ "io.brprof.Status", .answer = get_status },
	{ "io.brprof.Capture", .answer = begin_capture },
	{ "io.brprof.Pause", .answer = pause_sampling },
	{ "io.brprof.ListProcesses", .query = QUERY_PROCESSES },
	{ "io.brprof.HotBranches", .query = QUERY_HOT_BRANCHES },
	{ "io.brprof.Advise", .query = QUERY_ADVICE },
	{ "io.brprof.GetProfile", .query = QUERY_PROFILE },
	{ "io.brprof.Download", .query = QUERY_DOWNLOAD },
	{ "io.brprof.GetTimeline", .query = QUERY_TIMELINE },
	{ "org.varlink.service.GetInfo", .answer = get_info },
	{ "org.varlink.service.GetInterfaceDescription", .answer = get_description },
};

const struct method *method_find(struct call *call, const char *name)
{
	const char *dot = strrchr(name, '.');
	AUTO_FREE char *interface = must(strndup(name, dot ? dot - name : 0));

	for (size_t i = 0; i < LENGTH(methods); i++)
		if (streq(name, methods[i].name))
			return &methods[i];

	if (dot && !description_of(interface))
		call_fail(call, "org.varlink.service.InterfaceNotFound", "interface", interface);
	else
		call_fail(call, "org.varlink.service.MethodNotFound", "method", name);
	return NULL;
}
