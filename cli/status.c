/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof status: prints the daemon's state. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/options/options.h"
#include "lib/report/summary.h"

struct settings {
	bool json;
	char socket[OPTION_TEXT_SIZE];
};

static const struct option_spec options[] = {
	{ "json", NULL, "print the daemon's answer as it is", OPTION_FLAG,
	  .offset = offsetof(struct settings, json) },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprof status",
	.synopsis = "[--json] [--socket PATH]",
	.about = "Shows what the daemon samples, and what it has counted since it started.",
	.examples = "  brprof status --json | jq .totals\n",
};

static double real_of(json *object, const char *key)
{
	return json_object_get_double(json_get(object, key));
}

static size_t length_of(json *list)
{
	return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static void print_exclusion(const char *label, json *exclusion)
{
	const char *key = json_get_text(exclusion, "key"),
		   *entry = json_get_text(exclusion, "entry");
	uint64_t count = json_get_number(exclusion, "cgroup_count");
	uint64_t processes = json_get_number(exclusion, "processes");
	json *cgroups = json_get(exclusion, "cgroups");

	if (!key || !entry)
		return;

	if (!cgroups)
		print_field(stdout, label, "%s = %s; its matches could not be listed", key, entry);
	else if (!count)
		print_field(stdout, label, "%s = %s matches nothing now", key, entry);
	else
		print_field(stdout, label, "%s = %s matches %s process%s in:", key, entry,
			    GROUPED(processes), processes == 1 ? "" : "es");

	for (size_t i = 0; i < length_of(cgroups); i++)
		print_field(stdout, "", "  %s",
			    json_object_get_string(json_object_array_get_idx(cgroups, i)));
	if (count > length_of(cgroups))
		print_field(stdout, "", "  and %s more", GROUPED(count - length_of(cgroups)));
}

static void print_exclusions(json *exclusions)
{
	for (size_t i = 0; i < length_of(exclusions); i++)
		print_exclusion(i ? "" : "Left out", json_object_array_get_idx(exclusions, i));
}

static void print_history(json *history)
{
	print_field(stdout, "History", "%s KiB", GROUPED(json_get_number(history, "size") / KIB));
	if (json_get_text(history, "error"))
		print_field(stdout, "", "not being written: %s", json_get_text(history, "error"));
	if (json_get_text(history, "repaired"))
		print_field(stdout, "", "%s", json_get_text(history, "repaired"));
	if (json_get_text(history, "set_aside"))
		print_field(stdout, "", "%s", json_get_text(history, "set_aside"));
}

static void print_fleet(json *fleet)
{
	if (!fleet)
		return;

	print_field(stdout, "Fleet", "%s windows uploaded, %s waiting; %s uploads failed",
		    GROUPED(json_get_number(fleet, "uploaded_windows")),
		    GROUPED(json_get_number(fleet, "backlog_windows")),
		    GROUPED(json_get_number(fleet, "failed_uploads")));
	if (json_get_text(fleet, "url"))
		print_field(stdout, "", "to %s, database %s", json_get_text(fleet, "url"),
			    json_get_text(fleet, "database") ?: "");
	if (json_get_number(fleet, "refused_windows"))
		print_field(stdout, "", "%s of those waiting were sent and not confirmed",
			    GROUPED(json_get_number(fleet, "refused_windows")));
	if (json_get_number(fleet, "lost_windows"))
		print_field(stdout, "", "%s windows were deleted or given up before their upload",
			    GROUPED(json_get_number(fleet, "lost_windows")));
	if (json_get(fleet, "failing"))
		print_field(stdout, "", "failing: %s",
			    json_get_text(fleet, "error") ?: "root can see why");
}

static void print_cost(json *cost)
{
	print_field(stdout, "Cost", "%.2f s of CPU in the daemon, %.2f s in BPF; %s KiB resident",
		    real_of(cost, "cpu_seconds"), real_of(cost, "bpf_seconds"),
		    GROUPED(json_get_number(cost, "resident_bytes") / KIB));
	if (json_get(cost, "switch_seconds"))
		print_field(stdout, "", "about %.2f s in slower context switches",
			    real_of(cost, "switch_seconds"));
	if (json_get(cost, "overhead"))
		print_field(stdout, "", "%.2f%% of the machine of late",
			    100 * real_of(cost, "overhead"));
	if (json_get(cost, "budget"))
		print_field(stdout, "", "the budget is %g%%", 100 * real_of(cost, "budget"));
}

static void print_limits(json *limits)
{
	const char *label = "Limits";

	if (!json_object_is_type(limits, json_type_object))
		return;
	json_object_object_foreach(limits, name, times) {
		print_field(stdout, label, "%s: reached %s times", name,
			    GROUPED(json_object_get_uint64(times)));
		label = "";
	}
}

static void print_status(json *status)
{
	json *tables = json_get(status, "tables");

	print_field(stdout, "Daemon", "brprofd %s, pid %" PRIu64 ", up %.0f s",
		    json_get_text(status, "version") ?: "", json_get_number(status, "pid"),
		    real_of(status, "uptime"));
	print_field(stdout, "Scope", "%s", json_get_text(status, "scope") ?: "");
	print_exclusions(json_get(status, "exclusions"));
	print_branch_source(stdout, status);
	if (json_get_text(status, "suspended"))
		print_field(stdout, "", "suspended for a %s", json_get_text(status, "suspended"));
	if (json_get_number(status, "captures"))
		print_field(stdout, "Captures", "%s running",
			    GROUPED(json_get_number(status, "captures")));
	print_totals(stdout, status);
	if (tables)
		print_field(stdout, "Tables",
			    "%" PRIu64 " KiB, %.1f%% full; %s drains, %s of them early",
			    (uint64_t)(json_get_number(tables, "memory") / KIB),
			    100 * real_of(tables, "fill"),
			    GROUPED(json_get_number(tables, "drains")),
			    GROUPED(json_get_number(tables, "early_drains")));
	print_history(json_get(status, "history"));
	print_fleet(json_get(status, "fleet"));
	print_cost(json_get(status, "cost"));
	print_limits(json_get(status, "limits_reached"));
	if (json_get_text(status, "listen"))
		print_field(stdout, "Metrics", "http://%s/metrics",
			    json_get_text(status, "listen"));
}

static int show(json *status, void *context)
{
	const struct settings *settings = context;

	if (!json_object_is_type(status, json_type_object))
		return fail(-EBADMSG, "the daemon's answer is no status");
	if (settings->json)
		puts(json_line(status));
	else
		print_status(status);
	return 0;
}

int command_status(int argc, char **argv)
{
	struct settings settings = { 0 };
	const struct option_group groups[] = {
		{ .specs = options, .settings = &settings },
		{ .specs = socket_options, .settings = settings.socket },
		{ 0 },
	};
	int r;

	options_reset(groups);
	options_parse_all(&usage, groups, argc, argv);
	r = varlink_call(settings.socket, "io.brprof.Status", NULL, false, show, &settings);
	return r < 0 ? log_failure(r) : EXIT_SUCCESS;
}
