/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/config/config.h"

#include <grp.h>

#include "daemon/config/listeners.h"
#include "lib/base/parse.h"
#include "lib/varlink/framing.h"

#define DEFAULT_CONFIG SYSCONFDIR "/brprof/brprofd.conf"

const char *const breakdown_names[BREAKDOWN_COUNT + 1] = { "none", "unit", "comm" };

static int parse_listen(const char *text, void *field)
{
	struct tcp_address address;
	int r = tcp_address_parse(text, &address);

	if (r < 0)
		return r;
	fill_text(field, OPTION_TEXT_SIZE, text);
	return 0;
}

static int parse_budget(const char *text, void *field)
{
	char *end;
	double percent = strtod(text, &end);

	if (strcasecmp(text, "off") == 0)
		percent = 0;
	else if (!streq(end + strspn(end, " "), "%") || !(percent >= 0.001 && percent <= 100))
		return fail(-EINVAL, "'%s' is neither 'off' nor a share from 0.001%% to 100%%",
			    text);
	*(double *)field = percent / 100;
	return 0;
}

/* The labels replace earlier ones, since the command line is read twice and overrides the file. */
static int parse_labels(const char *text, void *field)
{
	*(struct fleet_list *)field = (struct fleet_list){ 0 };
	return fleet_add_labels(text, field);
}

#define AT(field) .offset = offsetof(struct config, field)

static const struct option_spec command_line_options[] = {
	{ "config", "FILE", "the configuration (default " DEFAULT_CONFIG ")", OPTION_TEXT, AT(file),
	  .letter = 'c' },
	{ "replay", "PERF_DATA", "serve a recording instead of sampling", OPTION_TEXT, AT(replay) },
	{ "pid", "PID", "sample only this process and its descendants", OPTION_NUMBER,
	  AT(target.pid), .low = 1, .high = INT32_MAX, .letter = 'p' },
	{ 0 },
};

static const struct option_spec daemon_sampling_options[] = {
	{ "cgroup", "PATH", "sample only this cgroup and those below it", OPTION_TEXT,
	  AT(target.cgroup) },
	FREQUENCY_OPTION(offsetof(struct config, sampling.frequency), "49"),
	{ "bursts", "YES|NO", "sample in bursts where the branch hardware slows context switches",
	  OPTION_CUSTOM, AT(sampling.bursts), "yes", .parse = option_parse_yes_or_no },
	{ "drain-interval", "TIME", "how often the kernel's tables are read", OPTION_DURATION,
	  AT(drain_interval), "5s", 10 * MILLISECOND, 10 * MINUTE },
	{ "overhead-budget", "SHARE",
	  "of the machine's CPU time, or 'off'; beyond it the rate falls", OPTION_CUSTOM,
	  AT(overhead_budget), "1%", .parse = parse_budget },
	{ 0 },
};

static const struct option_spec server_options[] = {
	{ "socket", "PATH", "the varlink socket", OPTION_TEXT, AT(socket), DEFAULT_SOCKET },
	{ "listen", "ADDR:PORT", "where HTTP is served, or 'off'", OPTION_CUSTOM, AT(listen),
	  "127.0.0.1:10093", .parse = parse_listen },
	{ "pprof", NULL, "serve /debug/pprof/profile, which shows function names", OPTION_FLAG,
	  AT(pprof), "no" },
	{ "group", "NAME", "whose members see every process", OPTION_TEXT, AT(group), "brprof" },
	{ "query-memory", "SIZE", "what one query may take", OPTION_SIZE, AT(query_memory), "512M",
	  MIB, 1024 * GIB },
	{ 0 },
};

static const struct option_spec history_options[] = {
	{ "state-dir", "DIR", "where the history is kept", OPTION_TEXT, AT(history.state_dir),
	  "/var/lib/brprof" },
	{ "flush-interval", "TIME", "how often a window is written", OPTION_DURATION,
	  AT(history.flush_interval), "1m", 100 * MILLISECOND, HOUR },
	{ "max-age", "TIME", "how long windows are kept", OPTION_DURATION,
	  AT(history.retention.max_age), "7d", SECOND, 10 * YEAR, .needs_unit = "d" },
	{ "max-size", "SIZE", "the oldest windows go when the history is larger", OPTION_SIZE,
	  AT(history.retention.max_size), "1G", 64 * KIB, 1024 * GIB, .needs_unit = "M" },
	{ "merge-after", "TIME", "when windows begin to be merged into coarser ones",
	  OPTION_DURATION, AT(history.retention.merge_after), "10m", 100 * MILLISECOND, YEAR,
	  .needs_unit = "min" },
	{ 0 },
};

static const struct option_spec metrics_options[] = {
	{ "breakdown", "LABEL", "split the metrics by", OPTION_CHOICE, AT(metrics.breakdown),
	  "none", .choices = breakdown_names },
	{ "max-series", "N", "label values at most; the rest go to 'other'", OPTION_NUMBER,
	  AT(metrics.max_series), "100", 1, 10000 },
	{ "series-expiry", "TIME", "how long an idle label value is kept", OPTION_DURATION,
	  AT(metrics.series_expiry), "1h", 100 * MILLISECOND, YEAR },
	{ 0 },
};

/* stop-deadline is capped: systemd allows a stop 90 s, and 30 s may pass before the last upload. */
static const struct option_spec fleet_options[] = {
	{ "url", "URL", "the fleet's ClickHouse, to upload each window to", OPTION_CUSTOM,
	  AT(fleet.address.url), .parse = fleet_parse_url },
	{ "labels", "KEY=VALUE,...", "what the fleet's readers can choose this machine by",
	  OPTION_CUSTOM, AT(fleet.labels), .parse = parse_labels },
	{ "upload-interval", "TIME", "how often to upload, if not as often as a window is written",
	  OPTION_DURATION, AT(fleet.upload_interval), NULL, 100 * MILLISECOND, DAY },
	{ "stop-deadline", "TIME", "how long the last upload may hold up a stop", OPTION_DURATION,
	  AT(fleet.stop_deadline), "10s", 0, 50 * SECOND },
	{ 0 },
};

static const struct usage usage = {
	.command = "brprofd",
	.synopsis = "[OPTION...] [--pid PID | --cgroup PATH | --replay PERF_DATA]",
	.about = "Samples the whole machine, keeps a history, and serves it on a varlink socket "
		 "and\n"
		 "as Prometheus metrics. Options override the keys of the same name in the\n"
		 "configuration, which SIGHUP reads again.",
	.examples =
		"  sudo brprofd --pid 4242 --socket /tmp/brprof --state-dir /tmp/brprof-state\n",
};

static gid_t find_group(const char *name)
{
	const struct group *group = getgrnam(name);

	return group ? group->gr_gid : NO_GROUP;
}

int config_load(int argc, char **argv, struct config *config)
{
	const struct option_group groups[] = {
		{ command_line_options, config, NULL },
		{ daemon_sampling_options, config, "sampling" },
		{ sampling_options, &config->sampling, "sampling" },
		{ counting_options, &config->sampling, "sampling" },
		{ exclusion_options, &config->target.excluded, "sampling" },
		{ server_options, config, "server" },
		{ history_options, config, "history" },
		{ metrics_options, config, "metrics" },
		{ fleet_options, config, "fleet" },
		{ fleet_access_options, &config->fleet.address, "fleet" },
		{ 0 },
	};
	int r = 0;

	memset(config, 0, sizeof(*config));
	options_reset(groups);
	options_parse_all(&usage, groups, argc, argv);
	if (!!config->target.pid + !!*config->target.cgroup + !!*config->replay > 1)
		usage_error(&usage, "--pid, --cgroup and --replay exclude each other");

	/*
	 * A default file that exists but cannot be read is an error: the defaults may keep less
	 * history.
	 */
	if (!*config->file && (lstat(DEFAULT_CONFIG, &(struct stat){ 0 }) == 0 || errno != ENOENT))
		fill_text(config->file, sizeof(config->file), DEFAULT_CONFIG);
	if (*config->file)
		r = ini_file_read(config->file, groups);
	if (r < 0)
		return r;

	options_parse_all(&usage, groups, argc, argv);
	if (config->target.pid)
		fill_text(config->target.cgroup, sizeof(config->target.cgroup), NULL);
	config->sampling.continuous = true;
	config->group_id = find_group(config->group);
	config->history.queueing = config_has_fleet(config);
	return sampling_check(&config->sampling);
}
