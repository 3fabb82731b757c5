/* SPDX-License-Identifier: BSD-2-Clause */
/* brprof status */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/remote.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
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

static double seconds(json *object, const char *key)
{
	return json_object_get_double(json_get(object, key));
}

static void print_excluded(json *status)
{
	json *processes = json_get(status, "excluded");

	if (json_get_number(status, "excluded_count"))
		print_field(stdout, "Excluded",
			    "%s processes map a device, so their memory is not read",
			    GROUPED(json_get_number(status, "excluded_count")));
	for (size_t i = 0; json_object_is_type(processes, json_type_array) &&
			   i < json_object_array_length(processes);
	     i++) {
		json *process = json_object_array_get_idx(processes, i);

		print_field(stdout, "", "%" PRIu64 " %s", json_get_number(process, "pid"),
			    json_get_text(process, "comm") ?: "");
	}
}

static void print_status(json *status)
{
	json *tables = json_get(status, "tables"), *history = json_get(status, "history");
	json *cost = json_get(status, "cost");

	print_field(stdout, "Daemon", "brprofd %s, pid %" PRIu64 ", up %.0f s",
		    json_get_text(status, "version") ?: "", json_get_number(status, "pid"),
		    seconds(status, "uptime"));
	print_field(stdout, "Scope", "%s", json_get_text(status, "scope") ?: "");
	print_source(stdout, status);
	if (json_get_text(status, "suspended"))
		print_field(stdout, "", "suspended for a %s", json_get_text(status, "suspended"));
	if (json_get_number(status, "captures"))
		print_field(stdout, "Captures", "%s running",
			    GROUPED(json_get_number(status, "captures")));
	print_totals(stdout, status);
	print_excluded(status);
	if (tables)
		print_field(stdout, "Tables",
			    "%" PRIu64 " KiB, %.1f%% full; %s drains, %s of them early",
			    (uint64_t)(json_get_number(tables, "memory") / KIB),
			    100 * seconds(tables, "fill"),
			    GROUPED(json_get_number(tables, "drains")),
			    GROUPED(json_get_number(tables, "early_drains")));
	print_field(stdout, "History", "%s KiB", GROUPED(json_get_number(history, "size") / KIB));
	if (json_get_text(history, "error"))
		print_field(stdout, "", "not being written: %s", json_get_text(history, "error"));
	print_field(stdout, "Cost", "%.2f s of CPU in the daemon, %.2f s in BPF; %s KiB resident",
		    seconds(cost, "cpu_seconds"), seconds(cost, "bpf_seconds"),
		    GROUPED(json_get_number(cost, "resident_bytes") / KIB));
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
