/* SPDX-License-Identifier: BSD-2-Clause */
/* The snapshot as JSON. It tells an ordinary user little more than /metrics does. */
#include <inttypes.h>
#include <unistd.h>

#include "daemon/status/status.h"
#include "lib/base/limit.h"
#include "lib/base/version.h"
#include "lib/json/objects.h"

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

static void add_sampling(json *object, const struct status *status)
{
	json *tables = json_set(object, "tables", json_new());

	json_set_number(tables, "memory", status->collector.table_memory);
	json_set_real(tables, "fill", status->collector.fill);
	json_set_number(tables, "drains", status->effort.drains);
	json_set_number(tables, "early_drains", status->effort.early_drains);
	json_set_number(object, "cpus", status->collector.cpus);
	json_set_number(object, "max_sample_rate", status->collector.max_rate);
}

static void add_upkeep(json *object, const struct status *status)
{
	json *history = json_set(object, "history", json_new());
	json *cost = json_set(object, "cost", json_new());
	json *limits = json_set(object, "limits_reached", json_new());

	json_set_number(history, "size", status->history.size);
	json_set_text(history, "error", status->history.error);
	json_set_text(history, "repaired", status->history.repaired);
	json_set_text(history, "set_aside", status->history.set_aside);
	json_set_nonzero(history, "discarded_samples", status->history.discarded_samples);
	json_set_real(cost, "cpu_seconds", status->cpu_seconds);
	json_set_real(cost, "bpf_seconds", status->bpf_seconds);
	if (status->has_switch_cost)
		json_set_real(cost, "switch_seconds", status->switch_seconds);
	json_set_number(cost, "resident_bytes", status->resident_bytes);
	if (status->has_overhead)
		json_set_real(cost, "overhead", status->overhead);
	if (status->has_budget)
		json_set_real(cost, "budget", status->budget);
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		json_set_nonzero(limits, limit_names[limit], limit_count(limit));
}

static void add_fleet(json *object, const struct status *status, bool privileged)
{
	json *fleet = json_set(object, "fleet", json_new());

	json_set_number(fleet, "backlog_windows", status->history.queue.windows);
	json_set_number(fleet, "refused_windows", status->history.queue.refused);
	json_set_number(fleet, "uploaded_windows", status->uploads.windows);
	json_set_number(fleet, "failed_uploads", status->uploads.failures);
	json_set_number(fleet, "lost_windows", status->history.upkeep.unsent);
	json_set_flag(fleet, "failing", status->uploads.error);
	if (!privileged)
		return;

	json_set_text(fleet, "url", status->config->fleet.address.url.base);
	json_set_text(fleet, "database", status->config->fleet.address.url.database);
	json_set_text(fleet, "error", status->uploads.error);
}

json *json_of_status(const struct status *status, bool privileged)
{
	const struct totals *totals = status->totals;
	AUTO_FREE char *scope = describe_scope(status->config);
	json *object = json_new();

	json_add_sampling_config(object, status->window);
	json_set(object, "totals", json_of_totals(&totals->all.counters, totals->losses));
	json_set_number(object, "samples_taken", status->samples_taken);
	json_set_flag(object, "scaled",
		      status->samples_taken != totals->all.counters.count[COUNT_SAMPLES]);
	json_set_text(object, "version", brprof_version);
	json_set_number(object, "pid", getpid());
	json_set_real(object, "uptime", status->uptime);
	json_set_text(object, "scope", scope);
	json_set_text(object, "listen", status->listen);
	json_add_contexts(object, &totals->contexts);
	json_add_traces(object, &totals->traces);
	if (status->live)
		add_sampling(object, status);
	json_set_number(object, "captures", status->captures);
	if (status->collector.suspended)
		json_set_text(object, "suspended", status->paused ? "pause" : "capture");
	add_upkeep(object, status);
	if (status->has_fleet)
		add_fleet(object, status, privileged);
	return object;
}
