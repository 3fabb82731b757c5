/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Uploads recorded profiles as the minutes of many machines, through the daemon's own encoder.
 * It prints the bytes of the rows, and those that it sent after compression.
 */
#include <inttypes.h>
#include <malloc.h>

#include "lib/base/log.h"
#include "lib/fleet/batch.h"
#include "lib/store/store.h"

struct settings {
	struct fleet_address address;
	uint64_t machines, windows, together, slowdown, start;
};

struct traffic {
	uint64_t encoded, sent;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ "fleet", "URL", "where to", OPTION_CUSTOM, AT(address.url), .parse = fleet_parse_url },
	{ "machines", "N", "how many", OPTION_NUMBER, AT(machines), "1", 1, UINT32_MAX },
	{ "windows", "N", "of each", OPTION_NUMBER, AT(windows), "1", 1, UINT32_MAX },
	{ "together", "N", "windows in an upload", OPTION_NUMBER, AT(together), "1", 1,
	  UINT32_MAX },
	{ "slowdown", "N", "of the windows", OPTION_NUMBER, AT(slowdown), "0", 0, UINT32_MAX },
	{ "start", "T", "of the first", OPTION_TIME, .offset = AT(start), "1h" },
	{ 0 },
};

static const struct usage usage = { "simulate", "--fleet URL [OPTION...] PROFILE...",
				    "Uploads profiles as the minutes of many machines." };

static int load(const char *path, struct profiles *pool)
{
	CLEANUP(store_close) struct store *store = NULL;
	AUTO_PROFILES struct profiles read = { 0 };
	int r = store_open_file(path, &store)
			?: store_read(store, &(struct filter){ 0 }, NULL, &read);

	for (size_t i = 0; i < read.count; i++)
		*APPEND(pool->items, pool->count) = TAKE(read.items[i]);
	return r;
}

/* The processes' dict is only walked from here on, so its keys may change. */
static void disguise(struct profile *profile, const struct settings *settings, uint64_t machine,
		     uint64_t minute)
{
	struct window *window = &profile->window;

	window->start = settings->start + minute * MINUTE + machine * MINUTE / settings->machines;
	window->end = window->start + MINUTE;
	window->duration = MINUTE;
	window->sequence = window->start;
	window->sampling_config.slowdown = settings->slowdown;
	snprintf(window->host, sizeof(window->host), "machine%05" PRIu64, machine);
	FOR_EACH(struct process, process, &profile->processes)
		fill_text(process->key.host, sizeof(process->key.host), window->host);
}

static int upload(const struct settings *settings, const struct profiles *pool, uint64_t turn,
		  struct traffic *traffic)
{
	uint64_t machine = turn % settings->machines;
	uint64_t first = turn / settings->machines * settings->together;
	CLEANUP(clickhouse_close) struct clickhouse *server = NULL;
	CLEANUP(batch_free) struct batch *batch = batch_new();

	for (uint64_t i = first; i < min(first + settings->together, settings->windows); i++) {
		struct profile *profile = pool->items[(machine + i) % pool->count];

		disguise(profile, settings, machine, i);
		batch_add(batch, profile, &(struct fleet_list){ "env=simulated" });
	}
	traffic->encoded += batch_size(batch);
	return clickhouse_open(&settings->address, 10 * MINUTE, &server)
		       ?: batch_send(batch, server, &traffic->sent);
}

int main(int argc, char **argv)
{
	struct settings settings = { 0 };
	const struct option_group groups[] = { { options, &settings }, { 0 } };
	AUTO_PROFILES struct profiles pool = { 0 };
	struct traffic traffic = { 0 };
	uint64_t rounds;
	int r = 0;

	/* One process stands in for thousands, so it keeps its memory from turn to turn. */
	mallopt(M_MMAP_THRESHOLD, 32 * MIB);
	mallopt(M_TRIM_THRESHOLD, GIB);
	options_reset(groups);
	for (int i = options_parse(&usage, groups, argc, argv); i < argc && r >= 0; i++)
		r = load(argv[i], &pool);
	if (r >= 0 && !pool.count)
		usage_error(&usage, "give a profile");

	rounds = (settings.windows + settings.together - 1) / settings.together;
	for (uint64_t turn = 0; turn < rounds * settings.machines && r >= 0; turn++)
		r = upload(&settings, &pool, turn, &traffic);
	if (r < 0)
		return log_failure(r);

	printf("%" PRIu64 " %" PRIu64 "\n", traffic.encoded, traffic.sent);
	return EXIT_SUCCESS;
}
