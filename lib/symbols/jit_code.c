/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/jit_code.h"

void jit_search_clear(struct jit_search *search)
{
	for (size_t i = 0; i < search->count; i++)
		free(search->queries[i].function.name);
	free(search->queries);
	*search = (struct jit_search){ 0 };
}

/*
 * Code that is listed after the samples names them only if nothing else does, as a runtime may list
 * what it has long had.
 */
static void offer(struct jit_query *query, const struct function *function, bool is_before,
		  bool is_after)
{
	struct function *known = &query->function;

	if (known->name && is_after)
		return;

	if (is_before)
		query->disputed = false;
	else if (known->name && !streq(known->name, function->name))
		query->disputed = true;
	known->address = function->address;
	known->size = min(function->size, UINT64_MAX - function->address);
	replace_text(&known->name, function->name);
}

void jit_search_offer(struct jit_search *search, const struct function *function, uint64_t time,
		      uint64_t position)
{
	struct jit_query *queries = search->queries;

	for (size_t i = FIRST_FROM(queries, search->count, function->address);
	     i < search->count && queries[i].address - function->address < function->size; i++)
		offer(&queries[i], function,
		      time ? time <= queries[i].first_time : position <= search->settled,
		      time > queries[i].last_time);
}
