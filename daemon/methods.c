/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/methods.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/captures.h"
#include "daemon/daemon.h"
#include "daemon/queries.h"
#include "lib/base/limit.h"
#include "lib/base/version.h"
#include "lib/json/objects.h"

EMBED_TEXT(own_description, "daemon/io.brprof.varlink");
EMBED_TEXT(service_description, "daemon/org.varlink.service.varlink");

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

static char *describe_scope(const struct config *config)
{
	if (*config->replay)
		return xstrdup("a recording");
	if (config->target.pid)
		return xasprintf("process %" PRIu64 " and its descendants", config->target.pid);
	if (*config->target.cgroup)
		return xasprintf("cgroup %s", config->target.cgroup);
	return xstrdup("the whole machine");
}

static void add_excluded(json *status, const struct call *call)
{
	const struct guard_notice *processes = NULL;
	size_t count = collector_excluded(call->daemon->collector, &processes);
	json *list;

	json_set_number(status, "excluded_count", count);
	if (!call->peer.privileged)
		return;

	list = json_set(status, "excluded", json_new_list());
	for (size_t i = 0; i < count; i++) {
		json *process = json_append(list, json_new());

		json_set_number(process, "pid", processes[i].entry.pid);
		json_set_text(process, "comm", processes[i].comm);
	}
}

static void add_sampling(json *status, const struct daemon *daemon)
{
	struct collector_status collector = collector_status(daemon->collector);
	json *tables = json_set(status, "tables", json_new());

	json_set_number(status, "cpus", collector.cpus);
	json_set_number(status, "max_sample_rate", collector.max_rate);
	json_set_number(tables, "memory", collector.table_memory);
	json_set_real(tables, "fill", collector.fill);
	json_set_number(tables, "drains", daemon->effort.drains);
	json_set_number(tables, "early_drains", daemon->effort.early_drains);
}

static void add_upkeep(json *status, const struct daemon *daemon)
{
	struct history_status stored = history_status(daemon->history);
	json *history = json_set(status, "history", json_new());
	json *cost = json_set(status, "cost", json_new());
	json *limits = json_set(status, "limits_reached", json_new());
	struct usage_figures usage = daemon_usage();

	json_set_number(history, "size", stored.size);
	json_set_text(history, "error", stored.error);
	json_set_text(history, "repaired", stored.repaired);
	json_set_text(history, "set_aside", stored.set_aside);
	json_set_nonzero(history, "discarded_samples", stored.discarded_samples);
	json_set_real(cost, "cpu_seconds", usage.cpu_seconds);
	json_set_real(cost, "bpf_seconds", (double)daemon->effort.bpf_time / SECOND);
	json_set_number(cost, "resident_bytes", usage.resident_bytes);
	if (daemon->overhead.measured)
		json_set_real(cost, "overhead", daemon->overhead.share);
	if (daemon->collector && daemon->config.overhead_budget > 0)
		json_set_real(cost, "budget", daemon->config.overhead_budget);
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		json_set_nonzero(limits, limit_names[limit], limit_count(limit));
}

/* Where the fleet is, and what it answers, is not for everyone. */
static void add_fleet(json *status, const struct call *call)
{
	const struct daemon *daemon = call->daemon;
	struct history_status stored = history_status(daemon->history);
	struct uploads_status uploads = uploads_status(daemon->uploads);
	json *fleet = json_set(status, "fleet", json_new());

	json_set_number(fleet, "backlog_windows", stored.queue.windows);
	json_set_number(fleet, "refused_windows", stored.queue.refused);
	json_set_number(fleet, "uploaded_windows", uploads.windows);
	json_set_number(fleet, "failed_uploads", uploads.failures);
	json_set_number(fleet, "lost_windows", stored.upkeep.unsent);
	json_set_flag(fleet, "failing", uploads.error);
	if (!call->peer.privileged)
		return;

	json_set_text(fleet, "url", daemon->config.fleet.address.url.base);
	json_set_text(fleet, "database", daemon->config.fleet.address.url.database);
	json_set_text(fleet, "error", uploads.error);
}

/* It tells an ordinary user little more than /metrics does. */
static void get_status(struct call *call, json *parameters)
{
	struct daemon *daemon = call->daemon;
	AUTO_FREE char *scope = describe_scope(&daemon->config);
	json *status;

	if (!has_no_parameters(call, parameters))
		return;

	daemon_refresh_for(daemon, &call->peer);
	status = json_new();
	json_add_sampling_config(status, &daemon->window);
	json_set(status, "totals",
		 json_of_totals(&daemon->totals.all.counters, daemon->totals.losses));
	json_set_number(status, "samples_taken", daemon->totals.samples_taken);
	json_set_flag(status, "scaled",
		      daemon->totals.samples_taken !=
			      daemon->totals.all.counters.count[COUNT_SAMPLES]);
	json_set_text(status, "version", brprof_version);
	json_set_number(status, "pid", getpid());
	json_set_real(status, "uptime", (double)(monotonic_now() - daemon->started_at) / SECOND);
	json_set_text(status, "scope", scope);
	json_set_text(status, "listen", daemon->listeners.http_name);
	json_add_contexts(status, &daemon->totals.contexts);
	json_add_traces(status, &daemon->totals.traces);
	if (daemon->collector) {
		add_sampling(status, daemon);
		add_excluded(status, call);
	}
	captures_describe(daemon->captures, status);
	add_upkeep(status, daemon);
	if (config_has_fleet(&daemon->config))
		add_fleet(status, call);
	exclusion_status_reply(call, status);
}

static const struct method methods[] = {
	{ "io.brprof.Status", .answer = get_status },
	{ "io.brprof.Capture", .answer = method_capture },
	{ "io.brprof.Pause", .answer = method_pause },
	{ "io.brprof.ListProcesses", .query = query_processes },
	{ "io.brprof.HotBranches", .query = query_hot_branches, .ranks = true },
	{ "io.brprof.GetProfile", .query = query_profile },
	{ "io.brprof.Download", .query = query_download, .downloads = true },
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
