/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading what a filter takes of a store: into memory, or into another store. */
#include "lib/store/read_plan.h"

struct request {
	struct filter filter;
	const struct profiles *pending;
	struct profiles *sums;
	struct store *copy;
	bool summed;
};

/* Whether the file holds nothing but captures, which are then read without being asked for. */
static bool has_only_captures(struct store *store)
{
	return !SQL_RUN(store, "SELECT 1 FROM windows WHERE capture IS NULL LIMIT 1");
}

uint64_t store_count_windows(struct store *store)
{
	return SQL_RUN(store, "SELECT count(*) FROM windows");
}

static int read_sums(struct store *store, void *context)
{
	struct request *request = context;
	AUTO_READ_PLAN struct read_plan plan = read_plan_new(store, &request->filter);
	int r;

	sql_script(store, "BEGIN");
	if (!request->pending && !request->filter.capture && has_only_captures(store) &&
	    !store->error)
		request->filter.capture = ANY_CAPTURE;
	read_plan_select(&plan, request->pending, GROUP_BY_CONFIG);
	read_plan_sum(&plan, request->sums);

	r = sql_result(store, "read");
	if (r < 0)
		profiles_clear(request->sums);
	return r;
}

int store_read(struct store *store, const struct filter *filter, const struct profiles *pending,
	       struct profiles *result)
{
	struct request request = { .filter = *filter, .pending = pending, .sums = result };

	return read_or_salvage(store, read_sums, &request);
}

static int copy_windows(struct store *from, void *context)
{
	struct request *request = context;
	AUTO_READ_PLAN struct read_plan plan = read_plan_new(from, &request->filter);
	int r;

	sql_script(from, "BEGIN");
	sql_script(request->copy, "BEGIN IMMEDIATE");
	read_plan_select(&plan, request->pending,
			 request->summed ? GROUP_BY_CONFIG : GROUP_EACH_WINDOW);

	/* A sum has the identity of its first window. */
	for (size_t i = 0; request->summed && i < plan.group_count; i++) {
		plan.groups[i].sum.summed = true;
		parts_clear(&plan.groups[i].parts);
	}
	read_plan_copy(&plan, request->copy);

	r = sql_result(from, "read");
	if (r < 0) {
		sql_script(request->copy, "ROLLBACK");
		return r;
	}
	return sql_result(request->copy, "write");
}

int store_copy(struct store *into, struct store *from, const struct filter *filter,
	       const struct profiles *pending, bool summed)
{
	struct request request = {
		.filter = *filter, .pending = pending, .copy = into, .summed = summed
	};

	return read_or_salvage(from, copy_windows, &request);
}
