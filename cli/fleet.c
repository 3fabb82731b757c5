/* SPDX-License-Identifier: BSD-2-Clause */

#include "cli/commands.h"
#include "cli/input.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/base/text.h"
#include "lib/fleet/admin.h"
#include "lib/fleet/migration.h"
#include "lib/fleet/read.h"

#define BUILD_ID_SHOWN 16

struct settings {
	struct fleet_address address;
	struct fleet_scope scope;
	struct filter filter;
	char cluster[OPTION_TEXT_SIZE];
	uint64_t before;
	uint64_t limit;
	bool json;

	struct fleet_url *urls;
	size_t url_count;
};

struct action {
	const char *name;
	struct usage usage;
	const struct option_spec *options;
	bool reads; /* the action takes filters, and only one URL */
	int (*run)(struct settings *settings, const struct usage *usage);
};

static int add_url(const char *text, void *field)
{
	struct settings *settings = field;

	return fleet_parse_url(text, APPEND(settings->urls, settings->url_count));
}

/* Connects to one of the nodes that were given, and closes the previous connection. */
static int open_node(const struct settings *settings, size_t number, struct clickhouse **server)
{
	struct fleet_address address = settings->address;

	clickhouse_close(TAKE(*server));
	address.url = settings->urls[number];
	return clickhouse_open(&address, FLEET_TIMEOUT, server);
}

/* Migrates the cluster-wide tables. They lead to every node's own, so those must exist first. */
static int finish_cluster(const struct settings *settings)
{
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	int r;

	for (size_t i = 0; i < settings->url_count; i++) {
		r = open_node(settings, i, &server);
		if (r < 0)
			return r;
		r = fleet_migrate_distributed(server, settings->urls[i].database,
					      settings->cluster);
		if (r < 0)
			return r;
	}
	r = fleet_check_tables(server);
	if (r < 0)
		return r;
	return fleet_check_migrated(server, settings->urls[settings->url_count - 1].database,
				    settings->cluster);
}

static int run_init(struct settings *settings, const struct usage *usage)
{
	const char *cluster = *settings->cluster ? settings->cluster : NULL;
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	int r;

	if (cluster && !fleet_is_identifier(cluster))
		usage_error(usage, "--cluster: a name has up to %d letters, digits, _ and -",
			    FLEET_DATABASE_SIZE - 1);
	if (!cluster && settings->url_count > 1)
		usage_error(usage, "several nodes need --cluster");

	for (size_t i = 0; i < settings->url_count; i++) {
		const struct fleet_url *url = &settings->urls[i];

		r = open_node(settings, i, &server);
		if (r < 0)
			return r;
		r = fleet_create_tables(server, url->database, cluster);
		if (r < 0)
			return r;
		log_info("the database %s at %s has its tables", url->database, url->base);
	}
	r = cluster ? finish_cluster(settings) : 0;
	if (r < 0)
		log_warning("the cluster is not ready until this has been run with the URLs of all "
			    "nodes: %s",
			    error_text(r));
	return 0;
}

static int run_expire(struct settings *settings, const struct usage *usage)
{
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	uint64_t first_kept = settings->before / DAY, deleted = 0, left = 0;
	time_t midnight = (time_t)(first_kept * (DAY / SECOND));
	char date[sizeof("2026-01-31")] = "";
	int r;

	if (!settings->before)
		usage_error(usage, "give --before");

	for (size_t i = 0; i < settings->url_count; i++) {
		r = open_node(settings, i, &server);
		if (r < 0)
			return r;
		r = fleet_expire(server, first_kept, &deleted);
		if (r < 0)
			return r;
	}
	r = fleet_count_before(server, first_kept, &left);
	if (r < 0)
		return r;

	strftime(date, sizeof(date), "%F", gmtime_r(&midnight, &(struct tm){ 0 }));
	log_info("deleted %s window%s from before %s UTC", GROUPED(deleted),
		 deleted == 1 ? "" : "s", date);
	if (left)
		return fail(-EAGAIN, "%s more lie on other nodes; give the URL of each node",
			    GROUPED(left));
	return 0;
}

static void print_json(const struct listed_binary *binaries, size_t count)
{
	AUTO_JSON json *document = json_new();
	json *list = json_set(document, "binaries", json_new_list());

	for (const struct listed_binary *listed = binaries; listed < binaries + count; listed++) {
		json *item = json_append(list, json_new());

		json_set_text(item, "file", listed->binary->path);
		json_set_text(item, "build_id", listed->binary->build_id);
		if (listed->binary->fingerprint)
			json_set_hex(item, "fingerprint", listed->binary->fingerprint);
		json_set_number(item, "samples", listed->samples);
		json_set_nonzero(item, "branches", listed->branches);
		json_set_number(item, "hosts", listed->hosts);
	}
	puts(json_line(document));
}

static void print_table(const struct listed_binary *binaries, size_t count)
{
	printf("%15s  %17s  %6s  %-*s  %s\n", "Samples", "Branches", "Hosts", BUILD_ID_SHOWN,
	       "Build id", "Binary");
	for (const struct listed_binary *listed = binaries; listed < binaries + count; listed++) {
		AUTO_FREE char *path = text_printable(listed->binary->path);
		AUTO_FREE char *id = text_printable(listed->binary->build_id);

		printf("%15s  %17s  %6s  %-*.*s  %s\n", GROUPED(listed->samples),
		       listed->branches ? GROUPED(listed->branches) : "-", GROUPED(listed->hosts),
		       BUILD_ID_SHOWN, BUILD_ID_SHOWN, *id ? id : "-", path);
	}
}

static int run_list(struct settings *settings, const struct usage *usage)
{
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	AUTO_WINDOW_SET struct window_set chosen = { 0 };
	AUTO_DICT struct dict binaries = { 0 };
	int r;

	if (settings->url_count > 1)
		usage_error(usage, "give one URL; any node answers for its cluster");

	/* Default to one mode, since the entries of different modes must not be added. */
	settings->filter.mode = settings->filter.mode ?: MODE_HISTORY + 1;
	r = open_node(settings, 0, &server);
	if (r < 0)
		return r;
	r = window_set_choose(&chosen, server, &settings->filter, &settings->scope);
	if (r < 0)
		return r;
	r = fleet_list_binaries(&chosen, &binaries);
	if (r < 0)
		return r;

	if (!binaries.count)
		log_warning("the fleet has no such samples of the mode %s",
			    mode_names[settings->filter.mode - 1]);
	(settings->json ? print_json : print_table)(binaries.rows,
						    min(binaries.count, settings->limit));
	return 0;
}

/* Refuses "6m" as ambiguous: only whole days are deleted, so nobody means minutes by it. */
static int parse_expiry(const char *text, void *field)
{
	int count_length = 0, length = 0;

	sscanf(text, " %*[-0-9.]%n m%n", &count_length, &length);
	if (length && !isalpha((unsigned char)text[length]))
		return fail(-EINVAL, "'%s' is minutes; write %.*sM for months, or %.*smin", text,
			    count_length, text, count_length, text);
	return parse_time(text, field);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_spec url_options[] = {
	{ "fleet", "URL", "the same as the operand", OPTION_CUSTOM, .parse = add_url },
	{ 0 },
};

static const struct option_spec init_options[] = {
	{ "cluster", "NAME", "spread the rows over the shards of this cluster", OPTION_TEXT,
	  .offset = AT(cluster) },
	{ 0 },
};

static const struct option_spec list_options[] = {
	{ "limit", "N", "binaries to show", OPTION_NUMBER, AT(limit), "20", 1, UINT32_MAX,
	  .letter = 'n' },
	{ "json", NULL, "print JSON", OPTION_FLAG, .offset = AT(json) },
	{ 0 },
};

static const struct option_spec expire_options[] = {
	{ "before", "T", "delete the days, in UTC, that ended by then: 30d, 2026-01-31",
	  OPTION_CUSTOM, AT(before), .parse = parse_expiry },
	{ 0 },
};

static const struct action actions[] = {
	{ "init",
	  { "brprof fleet init", "[--cluster NAME] URL...",
	    "Makes the database and its tables where they are missing. For a cluster, give\n"
	    "the URL of each node.",
	    "  brprof fleet init http://localhost:8123\n"
	    "  brprof fleet init --cluster main https://ch1:8443 https://ch2:8443\n" },
	  init_options,
	  .run = run_init },
	{ "list",
	  { "brprof fleet list", "URL [FILTER...]", "Shows the binaries with the most samples.",
	    "  brprof fleet list http://localhost:8123 --since 24h --label env=prod\n" },
	  list_options,
	  .reads = true,
	  .run = run_list },
	{ "expire",
	  { "brprof fleet expire", "--before T URL...",
	    "Deletes old days for good. For a cluster, give the URL of each node.",
	    "  brprof fleet expire --before 30d http://localhost:8123\n" },
	  expire_options,
	  .run = run_expire },
};

static const struct usage usage = {
	.command = "brprof fleet",
	.synopsis = "COMMAND URL [OPTION...]",
	.about = "Tends the ClickHouse database that daemons upload to. report, annotate, diff\n"
		 "and export read it with --fleet URL. Each command has a --help of its own.\n"
		 "\n"
		 "Commands:\n"
		 "  init      make the tables\n"
		 "  list      show the binaries with the most samples\n"
		 "  expire    delete old days",
	.examples = "  brprof fleet init http://localhost:8123\n"
		    "  brprof fleet list http://localhost:8123 --since 24h\n",
	.runs_command = true,
};

static int run_action(const struct action *action, int argc, char **argv)
{
	struct settings settings = { 0 };
	const struct option_group groups[] = {
		{ .specs = action->options, .settings = &settings },
		{ .specs = url_options, .settings = &settings },
		{ .specs = fleet_access_options, .settings = &settings.address },
		{ .specs = action->reads ? scope_options : NULL, .settings = &settings.scope },
		{ .specs = filter_options, .settings = &settings.filter },
		{ 0 },
	};
	int r;

	options_reset(groups);
	for (int i = options_parse(&action->usage, groups, argc, argv); i < argc; i++) {
		r = add_url(argv[i], &settings);
		if (r < 0)
			usage_error(&action->usage, "%s", error_text(r));
	}
	if (!settings.url_count)
		usage_error(&action->usage, "give the URL of ClickHouse's HTTP interface");

	r = action->run(&settings, &action->usage);
	free(settings.urls);
	return r;
}

int command_fleet(int argc, char **argv)
{
	int first = options_parse(&usage, &(struct option_group){ 0 }, argc, argv);

	for (size_t i = 0; i < LENGTH(actions); i++)
		if (streq(argv[first], actions[i].name))
			return run_action(&actions[i], argc - first, argv + first);
	usage_error(&usage, "give init, list or expire");
}
